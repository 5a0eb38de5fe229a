"""Refusing work that cannot fit in memory, before it starts."""

import os
import sys
from pathlib import Path

from lowdim.core.errors import InputError

_CONTAINER_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"


def require_memory(n_bytes: float, work: str, remedy: str) -> None:
    limit = memory_limit()
    if n_bytes > limit:
        raise InputError(
            f"{work} needs about {n_bytes / 1e9:,.1f} GB of memory, and this process can have "
            f"{limit / 1e9:,.1f} GB. {remedy}"
        )


def memory_limit() -> float:
    """The least of the machine's memory, its container's limit and this process's own."""
    if sys.platform == "win32":
        return float("inf")
    import resource

    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    texts = [Path(file).read_text().strip() for file in _CONTAINER_LIMITS if os.path.exists(file)]
    limits += [int(text) for text in texts if text.isdigit()]
    return min(limit for limit in limits if limit > 0)
