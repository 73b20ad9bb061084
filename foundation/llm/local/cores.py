"""How many cores this process can really keep busy."""

import os
from pathlib import Path

_CGROUP = Path("/sys/fs/cgroup")
_CPUS = Path("/sys/devices/system/cpu")


def model_threads() -> int:
    """Leaves a core free: llama.cpp's threads wait for each other, so sharing one slows them all."""
    cores = min(_physical_cores(), _container_quota() or _physical_cores())
    return max(1, min(cores - 1, 16))


def _physical_cores() -> int:
    if not hasattr(os, "sched_getaffinity"):
        return (os.cpu_count() or 2) // 2 + 1
    allowed = os.sched_getaffinity(0)
    return len({_read(_CPUS / f"cpu{cpu}/topology/thread_siblings_list") or str(cpu) for cpu in allowed})


def _container_quota() -> int | None:
    version_1 = [_read(_CGROUP / f"cpu/cpu.cfs_{name}_us") for name in ("quota", "period")]
    quota, period = _read(_CGROUP / "cpu.max").split() or version_1
    return max(1, int(quota) // int(period)) if quota.isdigit() else None


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
