"""Lanes, threads, progress and the kernel cache."""

import io
import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
from common import B
from numba import njit
from numba.core import caching
from numpy.testing import assert_allclose

import lowdim
from lowdim.runtime import jit
from lowdim.runtime.parallel import execution_context, parallel_for, thread_count
from lowdim.runtime.simd import vector


@njit
def apply_functions(x, exponent, out):
    for at in range(0, len(x), vector.WIDTH):
        value = vector.load(x, at)
        vector.store(out, at, vector.log(value))
        vector.store(out, at + len(x), vector.exp(0 - value))
        vector.store(out, at + 2 * len(x), vector.power(value, exponent))


@pytest.mark.parametrize("exponent", [0.79, 0.895, 1.0])
def test_lane_functions_keep_their_stated_accuracy(exponent):
    x = np.geomspace(1e-9, 70, 4096).astype("f4")
    out = np.empty((3, len(x)), "f4")
    apply_functions(x, exponent, out)
    assert_allclose(out[0], np.log(x), atol=1e-6, rtol=1e-6)
    assert_allclose(out[1], np.exp(-x), rtol=1e-5)
    assert_allclose(out[2], x**exponent, rtol=0.062)
    assert (np.diff(out[2]) >= 0).all()


def test_blocks_come_back_in_order_from_several_threads():
    meeting = threading.Barrier(3, timeout=60)

    def work(start, stop):
        meeting.wait()
        return start, stop

    with execution_context(3):
        assert parallel_for(work, 23, 4) == [(i, min(i + 4, 23)) for i in range(0, 23, 4)]
    assert thread_count() == 1


def test_ctrl_c_before_the_blas_keeper_starts(monkeypatch):
    def interrupt(thread):
        raise KeyboardInterrupt

    expected = lowdim.Isomap().fit_transform(B)
    with monkeypatch.context() as patch:
        patch.setattr(threading.Thread, "start", interrupt)
        with pytest.raises(KeyboardInterrupt):
            lowdim.Isomap().fit(B)
    assert (lowdim.Isomap().fit_transform(B) == expected).all()


def test_a_failing_block_stops_the_rest():
    done = []

    def work(start, stop):
        done.append(1 / (start - 5))

    with execution_context(2), pytest.raises(ZeroDivisionError):
        parallel_for(work, 10**6, 1)
    assert len(done) < 10**6 - 1


def test_ctrl_c_interrupts_a_fit_and_leaves_it_unfitted():
    model = lowdim.UMAP(n_epochs=10**9, callback=lambda step: signal.raise_signal(signal.SIGINT))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            model.fit(B)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert not hasattr(model, "embedding_")


@pytest.mark.parametrize(
    ("verbose", "terminal", "shown"),
    [(None, True, True), (None, False, False), (True, False, True), (False, True, False)],
)
def test_progress_shows_on_a_terminal_and_not_in_a_pipe(monkeypatch, verbose, terminal, shown):
    stream = type("Stream", (io.StringIO,), {"isatty": lambda self: terminal})()
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr("lowdim.runtime.progress._QUICK_SECONDS", 0)
    lowdim.UMAP(verbose=verbose).fit(B)
    assert ("Laying out" in stream.getvalue()) == shown


def test_a_kernel_works_where_no_folder_is_writable(monkeypatch):
    def refuse(self):
        raise PermissionError

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", refuse)
    assert jit.jit(lambda x: x + 1)(1) == 2


@pytest.mark.parametrize(
    ("imported", "name"),
    [("lowdim.helper import value", "value"), ("lowdim import helper", "helper.value")],
)
def test_editing_a_helper_renews_the_cache_of_its_callers(imported, name, tmp_path):
    header = "from lowdim.runtime.jit import inlined, jit\n"
    caller = f"from {imported}\n@jit\ndef call(): return {name}()\n"
    (tmp_path / "caller.py").write_text(header + caller)
    program = (
        f"import lowdim; lowdim.__path__.append({str(tmp_path)!r})\n"
        "from lowdim.caller import call; print(call())"
    )
    for value in "1", "22":
        (tmp_path / "helper.py").write_text(f"{header}@inlined\ndef value(): return {value}\n")
        printed = subprocess.check_output(
            [sys.executable, "-c", program], text=True, env=os.environ
        )
        assert printed.strip() == value


def test_a_warning_points_at_the_callers_line():
    with pytest.warns(lowdim.LowdimWarning) as caught:
        lowdim.UMAP().fit_transform(B[:5])
    assert caught[0].filename == __file__
