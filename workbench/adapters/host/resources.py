"""The cores, memory and disk that this process really has, inside a container or an allocation too."""

import math
import os
import platform
import re
import shutil
from contextlib import suppress
from pathlib import Path

GIB = 1024**3
_MEMORY_PER_JOB = 2 * GIB
# cgroup v1 has a tree for each controller. The one tree of v2 has no name.
_CGROUP_V2 = ""


def cores(root: Path = Path("/")) -> int:
    """Return the number of cores that this process may use, by its affinity, its cgroups and its Slurm job."""
    counts = [len(os.sched_getaffinity(0))]
    for quota, period in _cpu_quotas(root):
        # Where there is no limit, cgroup v2 says "max" and v1 says "-1".
        if quota.isdigit():
            counts.append(math.ceil(int(quota) / int(period)))
    if (granted := os.environ.get("SLURM_CPUS_ON_NODE", "")).isdigit():
        counts.append(int(granted))
    return max(1, min(counts))


def memory(root: Path = Path("/")) -> int:
    """Return the bytes of memory that this process may use, by the machine, its cgroups and its Slurm job."""
    amounts = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    limits = _read_cgroups(root, _CGROUP_V2, "memory.max") + _read_cgroups(root, "memory", "memory.limit_in_bytes")
    amounts += [int(limit) for limit in limits if limit.isdigit()]
    # Slurm counts in MiB, and says 0 for all of the node's memory.
    if (granted := os.environ.get("SLURM_MEM_PER_NODE", "")).isdigit() and int(granted):
        amounts.append(int(granted) * 1024**2)
    return min(amounts)


def _cpu_quotas(root: Path) -> list[tuple[str, str]]:
    """Return the quota and the period of each cgroup that this process is in."""
    v1_quotas = _read_cgroups(root, "cpu", "cpu.cfs_quota_us")
    v1_periods = _read_cgroups(root, "cpu", "cpu.cfs_period_us")
    quotas = list(zip(v1_quotas, v1_periods, strict=False))
    for line in _read_cgroups(root, _CGROUP_V2, "cpu.max"):
        quota, _, period = line.partition(" ")
        quotas.append((quota, period))
    return quotas


def _read_cgroups(root: Path, controller: str, file: str) -> list[str]:
    """Return the text of `file` in this process's cgroup and in each one above it, whose limits bind it too."""
    texts = []
    for group in _own_cgroups(root, controller):
        for folder in (group, *group.parents):
            path = root / "sys/fs/cgroup" / controller / str(folder).lstrip("/") / file
            with suppress(OSError):
                texts.append(path.read_text().strip())
    return texts


def _own_cgroups(root: Path, controller: str) -> list[Path]:
    try:
        lines = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return []
    groups = []
    for line in lines:
        _hierarchy, controllers, group = line.split(":", 2)
        if controller in controllers.split(","):
            groups.append(Path(group))
    return groups


def build_jobs(core_count: int, memory_bytes: int) -> int:
    """Return the value for Bazel's --jobs. Left alone, Bazel would size itself by the whole host."""
    # Bazel's server takes as much memory as one job.
    jobs_that_fit = memory_bytes // _MEMORY_PER_JOB - 1
    return max(1, min(core_count, jobs_that_fit))


def free_space(path: Path) -> int:
    """Return the free bytes of the filesystem that `path` is on, or will be on once it is made."""
    existing = next(folder for folder in (path, *path.parents) if folder.exists())
    return shutil.disk_usage(existing).free


def shared_memory() -> int | None:
    """Return the size of /dev/shm in bytes, or None when there is none."""
    try:
        return shutil.disk_usage("/dev/shm").total
    except OSError:
        return None


def platform_identity() -> str:
    return f"{platform.machine()} {os.confstr('CS_GNU_LIBC_VERSION')}"


def cpu_features() -> list[str]:
    found = re.search(r"^(?:flags|Features)\s*:(.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return sorted(found[1].split()) if found else []
