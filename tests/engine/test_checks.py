"""Each check fires when its part is broken, and none does on a healthy machine."""

import shutil
from types import SimpleNamespace

import pytest

from tests.support.planning import messages, plan_for, recipe_of
from tests.support.repos import Repo, jax_files, maxtext_files, plugin_repo_files
from tests.support.stand_ins import program, rocm_tree, touch
from workbench.adapters.host import resources
from workbench.adapters.host.resources import GIB
from workbench.engine.planning.checks.overruling import overrulable_checks
from workbench.features.machine.service import examine


@pytest.fixture
def world(home, tmp_path, machine, monkeypatch):
    jax = Repo(tmp_path / "jax", jax_files("rule", "0.8.0"))
    plugin = Repo(tmp_path / "plugin", plugin_repo_files(jax.head))
    flags = {"jax": jax, "plugin_repo": plugin}
    return SimpleNamespace(
        machine=machine, rocm=machine.rocm, patch=monkeypatch, flags=flags, folder=tmp_path, plugin=plugin
    )


def problems(plan):
    return {(check.id, check.level) for check in plan.checks if check.level != "ok" and check.id != "build-changes"}


def xla_that_takes(world, target):
    header = {"xla/stream_executor/device_description.h": f'kSupportedGfxVersions[]{{"{target}"}};'}
    world.flags.update(xla=Repo(world.folder / "xla", header))


def packaging_needs_wheel_cli(world):
    locks = {f"jax_rocm_plugin/build/requirements_lock_3_{minor}.txt": "wheel==0.46.1" for minor in range(11, 16)}
    world.plugin.write({"jax_rocm_plugin/pjrt/tools/build_utils.py": "from wheel.cli import tags", **locks})


def move_bitcode(world):
    shutil.rmtree(world.rocm / "amdgcn")
    touch(world.rocm, "lib/llvm/amdgcn/bitcode/ocml.bc")


def offline_without_a_c_compiler(world):
    world.flags.update(backend="offline", gfx="gfx942")
    world.machine.hide("cc", "gcc", "clang")


def maxtext_that_needs_transformer_engine(world):
    world.flags.update(
        maxtext=Repo(world.folder / "maxtext", maxtext_files()), maxtext_option="attention=cudnn_flash_te"
    )


BREAKAGES = [
    ("debugger", "error", lambda w: (w.flags.update(backtrace="on"), w.machine.hide("gdb", "rocgdb"))),
    ("slurm", "error", lambda w: (w.flags.update(slurm="on"), w.machine.hide("sbatch"))),
    ("maxtext", "error", lambda w: w.flags.update(maxtext=Repo(w.folder / "maxtext", maxtext_files(jax="0.9.0")))),
    ("transformer-engine", "error", maxtext_that_needs_transformer_engine),
    ("gpu", "error", lambda w: w.machine.rocminfo_says("Unable to open /dev/kfd read-write: Permission denied")),
    ("gpu", "error", lambda w: w.machine.rocminfo_says("Call returned HSA_STATUS_ERROR: generic")),
    ("gpu", "error", lambda w: w.patch.setenv("ROCR_VISIBLE_DEVICES", "")),
    ("gpu-masks", "warning", lambda w: w.patch.setenv("HIP_VISIBLE_DEVICES", "0,1,2")),
    ("variables", "warning", lambda w: w.patch.setenv("LLVM_PATH", "/no/llvm")),
    ("gfx-targets", "error", lambda w: w.flags.update(gfx="gfx90a")),
    ("gfx-supported", "error", lambda w: w.machine.gpus("gfx1102")),
    ("gfx-supported", "error", lambda w: xla_that_takes(w, "gfx950")),
    ("variables", "error", lambda w: w.patch.setenv("ROCPROFILER_QUEUE_INTERPOSITION", "")),
    ("variables", "error", lambda w: w.flags.update(set_env="HSA_OVERRIDE_GFX_VERSION=gfx1100")),
    (
        "shm",
        "error",
        lambda w: (w.machine.gpus("gfx942", "gfx942"), w.patch.setattr(resources, "shared_memory", lambda: 2**26)),
    ),
    (
        "rocm",
        "error",
        lambda w: w.patch.setattr("workbench.engine.planning.machine.find_rocm", lambda _variables: None),
    ),
    ("rocm-headers", "error", lambda w: (w.rocm / "include/rocm-core/rocm_version.h").unlink()),
    ("rocm-headers", "error", lambda w: shutil.rmtree(w.rocm / "include/miopen")),
    ("rocm-headers", "error", lambda w: shutil.rmtree(w.rocm / "include/rccl")),
    ("rocm-libraries", "error", lambda w: (w.rocm / "lib/libhipblaslt.so").unlink()),
    (
        "offline",
        "error",
        offline_without_a_c_compiler,
    ),
    ("rocm-bitcode", "error", lambda w: shutil.rmtree(w.rocm / "amdgcn")),
    ("rocm-bitcode", "error", move_bitcode),
    ("rocm-lld", "error", lambda w: shutil.rmtree(w.rocm / "llvm")),
    ("rocblas-kernels", "error", lambda w: w.machine.gpus("gfx90a")),
    ("rocm-version", "warning", lambda w: rocm_tree(w.rocm, "6.2.0")),
    ("rocm-version", "error", lambda w: w.flags.update(rocm_major=10)),
    ("python", "error", lambda w: w.flags.update(python="3.9")),
    ("python", "error", lambda w: w.flags.update(python="3.14.99")),
    ("compiler", "error", lambda w: w.machine.hide("clang", "clang-18")),
    ("compiler", "error", lambda w: w.machine.clang(14)),
    ("compiler", "error", lambda w: (w.machine.bin / "clang++").unlink()),
    ("bazel", "error", lambda w: w.flags.update(bazel=program(w.folder / "old-bazel", "echo bazel 6.5.0"))),
    ("patchelf", "error", lambda w: w.machine.hide("patchelf")),
    ("wheel-tool", "error", packaging_needs_wheel_cli),
    ("disk", "error", lambda w: w.patch.setattr(resources, "free_space", lambda _path: 5 * GIB)),
    ("disk", "warning", lambda w: w.patch.setattr(resources, "free_space", lambda _path: 30 * GIB)),
    ("memory", "error", lambda w: w.patch.setattr(resources, "memory", lambda: 2 * GIB)),
    ("memory", "warning", lambda w: w.flags.update(jobs=500)),
    ("paths", "error", lambda w: w.flags.update(rocm=rocm_tree(w.folder / "my rocm"))),
    ("wheel-set", "error", lambda w: w.flags.update(build="jax,plugin,pjrt", prebuilt_version="0.7.1")),
    ("wheel-set", "error", lambda w: w.flags.update(build="jax,jaxlib,pjrt", prebuilt_version="0.7.1")),
    ("wheel-set", "error", lambda w: w.flags.update(build="jax,jaxlib", prebuilt_version="0.7.1")),
]


def test_a_healthy_machine_is_quiet(home, world):
    plan = plan_for(home, **world.flags)
    assert problems(plan) == set()
    assert {"gpu", "rocm-lld", "rocblas-kernels", "compiler", "patchelf", "disk", "memory"} <= {
        check.id for check in plan.checks
    }


@pytest.mark.parametrize(("check_id", "level", "break_it"), BREAKAGES, ids=[entry[0] for entry in BREAKAGES])
def test_each_check_fires_with_a_fix_and_can_be_overruled(home, world, check_id, level, break_it):
    break_it(world)
    plan = plan_for(home, **world.flags)
    assert (check_id, level) in problems(plan)
    assert all(check.fix for check in plan.checks if check.id == check_id and check.level != "ok")
    assert check_id not in {check.id for check in plan_for(home, **world.flags, skip_check=check_id).errors}


def test_every_check_of_the_plan_is_broken_above():
    assert {entry[0] for entry in BREAKAGES} == set(overrulable_checks()) - {"wheel-targets", "platform-tag"}


def test_only_what_the_run_needs_is_checked(home, world):
    world.machine.rocminfo_says("ROCk module is NOT loaded")
    assert problems(plan_for(home, "install", **world.flags, gfx="gfx942")) == set()
    assert problems(plan_for(home, "build", **world.flags)) == {("gfx-targets", "error")}
    world.machine.hide("patchelf", "clang", "clang-18")
    shutil.rmtree(world.rocm)
    assert problems(plan_for(home, jax=world.flags["jax"], backend="cpu")) == set()


def test_a_family_with_one_refused_target_only_warns(home, world):
    assert "warning: The XLA of this release refuses to run on gfx1102" in messages(
        plan_for(home, "build", **world.flags, gfx="gfx110X-all"), "gfx-supported"
    )


def test_doctor_needs_no_repository_and_knows_what_it_can_fetch(home, machine):
    assert [check for check in examine(home, recipe_of())[0] if check.level != "ok"] == []
    machine.hide("patchelf", "clang", "clang-18", "bazel")
    _, downloads = examine(home, recipe_of(python="3.14.99"))
    assert [download.specs[0] for download in downloads] == ["bazel=7.7", "patchelf", "clang=18", "python=3.14"]
