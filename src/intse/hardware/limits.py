"""The memory and cores that this process may use, which a container or `ulimit` makes fewer than it sees."""

import math
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

_CGROUPS, _MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
# For cgroup v2 and v1: the limit, the use, and the entry of memory.stat for file cache that can be dropped.
_MEMORY_FILES = (
    ("memory.max", "memory.current", "inactive_file"),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
)
_CPU_FILES = (("cpu.max",), ("cpu.cfs_quota_us", "cpu.cfs_period_us"))
_NO_LIMIT = (OSError, ValueError)  # the file is absent, or says "max"


def free_host_memory() -> int:
    import psutil

    return max(0, min([psutil.virtual_memory().available, *_free_in_cgroups(), *_free_under_ulimit()]))


@cache
def cpu_quota() -> int | None:
    """How many cores' worth of time the process may take, rounded up. None if there is no quota."""
    quotas = []
    for group in _cgroups("cpu"):
        for names in _CPU_FILES:
            with suppress(*_NO_LIMIT):
                quota, period = (int(word) for name in names for word in (group / name).read_text().split())
                if quota > 0:
                    quotas.append(math.ceil(quota / period))
    return min(quotas, default=None)


def _free_in_cgroups() -> Iterator[int]:
    for group in _cgroups("memory"):
        for limit_file, use_file, cache_entry in _MEMORY_FILES:
            with suppress(*_NO_LIMIT):
                limit, used = (int((group / name).read_text()) for name in (limit_file, use_file))
                yield limit - used + _memory_statistic(group, cache_entry)


def _memory_statistic(group: Path, name: str) -> int:
    with suppress(OSError):
        entries = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
        return int(entries.get(name, 0))
    return 0


def _free_under_ulimit() -> Iterator[int]:
    if sys.platform != "linux":  # others do not enforce these limits
        return
    import resource

    import psutil

    used = psutil.Process().memory_info()
    for kind, taken in ((resource.RLIMIT_AS, used.vms), (resource.RLIMIT_DATA, used.data)):
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            yield limit - taken


def _cgroups(controller: str) -> Iterator[Path]:
    """The folders of the process's control group and of those above it, since each may set a limit."""
    lines = _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else []
    for line in lines:
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):  # v2 names no controllers
            root, own = _CGROUPS / (controller if controllers else ""), Path(path.lstrip("/"))
            yield from (root / group for group in (own, *own.parents))
