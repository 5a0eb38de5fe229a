"""The cores and the memory that this process may use, in a container or under Slurm too."""

import functools
import math
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import joblib

_MEMBERSHIP, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_MEGABYTE = 1 << 20  # Slurm's unit


def cpu_count() -> int:
    """The cores that the affinity mask, the control groups and a Slurm allocation all allow."""
    return _cpu_count(int(time.monotonic()))


@functools.lru_cache(1)
def _cpu_count(second: int) -> int:
    """Read once a second, as the files take a tenth of the time of placing one row."""
    allocated = _slurm("CPUS_PER_TASK") or _slurm("CPUS_ON_NODE")
    return min(filter(None, (joblib.cpu_count(), allocated, *_cpu_quotas())))


def memory_limits() -> list[int]:
    """The bytes that each control group and a Slurm allocation allow."""
    files = ("memory.max", "memory.limit_in_bytes")
    limits = [_numbers(folder / name) for folder in _folders("memory") for name in files]
    megabytes = _slurm("MEM_PER_NODE") or _slurm("MEM_PER_CPU") * _slurm("CPUS_ON_NODE")
    return [n for numbers in (*limits, [megabytes * _MEGABYTE]) for n in numbers if n > 0]


def _cpu_quotas() -> list[int]:
    """The cores' worth of time that each control group with a quota allows."""
    files = "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"
    found = ([n for name in files for n in _numbers(folder / name)] for folder in _folders("cpu"))
    return [math.ceil(pair[0] / pair[1]) for pair in found if len(pair) == 2]


def _folders(controller: str) -> Iterator[Path]:
    """This process's control groups of either version, and those above, whose limits bind too."""
    for line in _text(_MEMBERSHIP).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            yield from (_GROUPS / controllers / group for group in (own, *own.parents))


def _numbers(file: Path) -> list[int]:
    """A file's whole numbers. No limit is written as "max" or -1, which are left out."""
    return [int(word) for word in _text(file).split() if word.isdigit()]


def _text(file: Path) -> str:
    with suppress(OSError):
        return file.read_text("utf-8")
    return ""


def _slurm(name: str) -> int:
    """A number of the allocation, or 0 if it is not set."""
    value = os.environ.get(f"SLURM_{name}", "")
    return int(value) if value.isdecimal() else 0
