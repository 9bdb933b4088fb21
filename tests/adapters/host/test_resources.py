import pytest

from tests.support.stand_ins import program
from workbench.adapters.host import resources, tools
from workbench.adapters.host.resources import GIB


@pytest.mark.parametrize(
    "files",
    [
        {
            "proc/self/cgroup": "0::/job/step\n",
            "sys/fs/cgroup/job/cpu.max": "50000 100000",
            "sys/fs/cgroup/job/memory.max": str(GIB),
            "sys/fs/cgroup/job/step/cpu.max": "max 100000",
            "sys/fs/cgroup/job/step/memory.max": "max",
        },
        {
            "proc/self/cgroup": "2:cpu,cpuacct:/\n1:memory:/\n",
            "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "100000",
            "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000",
            "sys/fs/cgroup/memory/memory.limit_in_bytes": str(GIB),
        },
    ],
)
def test_a_containers_limits_count(tmp_path, files):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert resources.cores(tmp_path) == 1
    assert resources.memory(tmp_path) == GIB


def test_an_allocations_limits_count(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "1")
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "512")
    assert resources.cores() == 1
    assert resources.memory() == GIB // 2


def test_jobs_fit_both_cores_and_memory():
    assert [resources.build_jobs(*machine) for machine in ((128, 32 * GIB), (4, 512 * GIB), (8, GIB))] == [15, 4, 1]


@pytest.mark.parametrize(
    ("installed", "is_used"), [("7.7.1", True), ("7.8.0", True), ("7.4.1", False), ("8.0.0", False)]
)
def test_the_users_bazel_is_used_only_if_it_fits(home, tmp_path, monkeypatch, installed, is_used):
    monkeypatch.setenv("PATH", str(program(tmp_path / "bin/bazel", f"echo bazel {installed}").parent))
    download = tools.find_bazel(home, "7.7.0").download
    assert (download and download.specs) == (None if is_used else ("bazel=7.7",))
