"""The cores, memory and disk that this process really has, inside a container or an allocation too."""

import os
import platform
import re
from contextlib import suppress
from pathlib import Path

GIB = 1024**3
_MEMORY_PER_JOB = 2 * GIB


def _limits(root: Path, controller: str, file: str) -> list[list[str]]:
    """A limit on any enclosing control group binds us too."""
    found = []
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controller in controllers.split(","):
                for folder in (Path(group), *Path(group).parents):
                    with suppress(OSError):
                        path = root / "sys/fs/cgroup" / controller / str(folder).lstrip("/") / file
                        found.append(path.read_text().split())
    return found


def cores(root: Path = Path("/")) -> int:
    old_style = zip(_limits(root, "cpu", "cpu.cfs_quota_us"), _limits(root, "cpu", "cpu.cfs_period_us"), strict=False)
    quotas = [*_limits(root, "", "cpu.max"), *(quota + period for quota, period in old_style)]
    counts = [-(-int(quota) // int(period)) for quota, period in quotas if quota.isdigit()]
    if (granted := os.environ.get("SLURM_CPUS_ON_NODE", "")).isdigit():
        counts.append(int(granted))
    return max(1, min([len(os.sched_getaffinity(0)), *counts]))


def memory(root: Path = Path("/")) -> int:
    limits = _limits(root, "", "memory.max") + _limits(root, "memory", "memory.limit_in_bytes")
    amounts = [int(limit[0]) for limit in limits if limit and limit[0].isdigit()]
    if (granted := os.environ.get("SLURM_MEM_PER_NODE", "")).isdigit() and int(granted):
        amounts.append(int(granted) * 1024**2)
    return min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *amounts])


def build_jobs(core_count: int, memory_bytes: int) -> int:
    """Bazel sizes itself by the whole host. Its server takes one share of the memory."""
    return max(1, min(core_count, memory_bytes // _MEMORY_PER_JOB - 1))


def free_space(path: Path) -> int:
    existing = next(folder for folder in (path, *path.parents) if folder.exists())
    found = os.statvfs(existing)
    return found.f_bavail * found.f_frsize


def shared_memory() -> int | None:
    with suppress(OSError):
        found = os.statvfs("/dev/shm")
        return found.f_blocks * found.f_frsize
    return None


def platform_identity() -> str:
    return f"{platform.machine()} {os.confstr('CS_GNU_LIBC_VERSION')}"


def cpu_features() -> list[str]:
    found = re.search(r"^(?:flags|Features)\s*:(.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return sorted(found[1].split()) if found else []
