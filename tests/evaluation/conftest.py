"""A real browser, for the tests of the report."""

import os
import shutil

import pytest
from browsing import LAPTOP, Reader

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("Chromium is not installed, so the report is not clicked through")
    from playwright.sync_api import sync_playwright

    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    with sync_playwright() as playwright:
        # Playwright passes --no-sandbox unless told otherwise, and only root needs that.
        yield playwright.chromium.launch(
            executable_path=CHROMIUM,
            chromium_sandbox=not is_root,
            args=["--disable-quic", "--disable-gpu"],
        )


@pytest.fixture(scope="module")
def tab(browser, request):
    """One offline tab for a module's tests, as a new one is slow, on the module's DEVICE."""
    return browser.new_page(offline=True, **getattr(request.module, "DEVICE", LAPTOP))


@pytest.fixture
def visit(tab, tmp_path):
    """Open a page's text from a file. A script error, or a request for anything more, fails."""
    files, faults, size = [], [], tab.viewport_size
    listeners = {
        "pageerror": lambda error: faults.append(error.stack),
        "request": lambda sent: (
            sent.url.startswith((files[-1].as_uri(), "data:", "blob:")) or faults.append(sent.url)
        ),
    }

    def open_page(text, is_framed=False):
        files.append(tmp_path / f"report{len(files)}.html")
        files[-1].write_text(text, "utf-8")
        tab.goto(files[-1].as_uri())
        assert not faults, faults[0]
        return Reader(tab, tab.frames[is_framed])

    tab.set_default_timeout(90_000)
    for event, listener in listeners.items():
        tab.on(event, listener)
    yield open_page
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    tab.set_viewport_size(size)
    tab.mouse.move(0, 0)
    assert not faults, faults[0]
