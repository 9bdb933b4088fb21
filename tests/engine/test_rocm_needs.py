"""The checks take what is needed of ROCm from the XLA commit and from the wheels."""

import shutil
import subprocess

import pytest

from tests.support.planning import messages, plan_for
from tests.support.repos import Repo, jax_files
from tests.support.stand_ins import make_wheel, touch
from workbench.adapters.host.rocm import rocm_at
from workbench.adapters.wheels.inspection import inspect_wheel

TEMPLATE = "third_party/gpus/rocm/BUILD.tpl"
OLDER_TEMPLATE = """
cc_library(
    name = "newblas",
    hdrs = glob(["%{rocm_root}/include/newblas/**"]),
    data = glob(["%{rocm_root}/lib/libnewblas*.so*", "%{rocm_root}/lib/liboptional.so*"]),
)
cc_library(
    name = "unused",
    hdrs = glob(["%{rocm_root}/include/unused/**"]),
    srcs = glob(["%{rocm_root}/lib/libunused.so*"]),
)
"""
NEWER_TEMPLATE = """
# interface_library = "%{rocm_root}/lib/libunused.so",
rocm_lib_import(
    name = "newblas",
    data = glob(["%{rocm_root}/lib/liboptional.so*"]),
    interface_library = "%{rocm_root}/lib/libnewblas.so",
)
"""
SOURCES = {
    "xla/stream_executor/rocm/blas.cc": '#include "rocm/include/newblas/newblas.h"\n',
    "xla/stream_executor/rocm/blas_test.cc": '#include "rocm/include/unused/unused.h"\n',
}


@pytest.mark.parametrize("template", [OLDER_TEMPLATE, NEWER_TEMPLATE], ids=["globs", "interface libraries"])
def test_a_build_needs_what_its_xla_names(home, machine, tmp_path, template):
    flags = {"jax": Repo(tmp_path / "jax", jax_files()), "xla": Repo(tmp_path / "xla", {TEMPLATE: template, **SOURCES})}
    plan = plan_for(home, "build", **flags)
    assert "lacks the headers of newblas." in messages(plan, "rocm-headers")
    assert "lacks libnewblas.so, which this XLA needs" in messages(plan, "rocm-libraries")

    touch(machine.rocm, "include/newblas/newblas.h", "lib/libnewblas.so.1")
    shutil.rmtree(machine.rocm / "include/rccl")
    assert not plan_for(home, "build", **flags).errors


def test_a_library_that_the_template_names_through_a_variable_is_needed_too(home, machine, tmp_path):
    template = 'cc_library(name = "rocblas", hdrs = glob(["%{rocm_root}/include/rocblas/**"]), data = rocblas_libs)'
    xla = Repo(tmp_path / "xla", {TEMPLATE: template})
    (machine.rocm / "lib/librocblas.so").unlink()
    plan = plan_for(home, "build", jax=Repo(tmp_path / "jax", jax_files()), xla=xla)
    assert "lacks librocblas.so, which this XLA needs" in messages(plan, "rocm-libraries")


def test_a_rocm_without_hip_can_run_nothing(home, machine):
    (machine.rocm / "lib/libamdhip64.so").unlink()
    plan = plan_for(home, "smoke", build="none", prebuilt_version="0.10.2")
    assert [check.id for check in plan.errors] == ["rocm-libraries"]
    assert "has no HIP" in messages(plan, "rocm-libraries")


def plugin_wheels(folder, text):
    """A plugin and a pjrt wheel, whose library holds `text` and needs two of ROCm's."""
    folder.mkdir()
    needs = []
    for name in ("librccl.so.1", "librocm_sysdeps_drm.so.2"):
        subprocess.run(["cc", "-shared", "-xc", "/dev/null", f"-Wl,-soname,{name}", "-o", folder / name], check=True)
        needs.append(folder / name)
    argv = ["cc", "-shared", "-xc", "-", "-xnone", "-Wl,--no-as-needed", *needs, "-o", folder / "plugin.so"]
    subprocess.run(argv, input=f'const char text[] = "{text}";'.encode(), check=True)
    files = {"jax_plugins/xla_rocm7/xla_rocm_plugin.so": (folder / "plugin.so").read_bytes()}
    wheels = [make_wheel(folder, name, "0.10.2") for name in ("jax", "jaxlib", "jax-rocm7-plugin")]
    return [f"--wheel={wheel}" for wheel in (*wheels, make_wheel(folder, "jax-rocm7-pjrt", "0.10.2", files))]


def test_the_run_names_every_missing_library_before_it_installs(cli, machine, tmp_path):
    flags = ["--build=none", "--prebuilt-version=0.10.2", *plugin_wheels(tmp_path / "w", ""), "--until=install"]
    record = cli.json("run", *flags, code=3)
    assert "librccl.so.1, librocm_sysdeps_drm.so.2" in record["error"]["message"]
    assert record["env"] is None

    touch(machine.rocm, "lib/librccl.so.1", "lib/rocm_sysdeps/lib/librocm_sysdeps_drm.so.2")
    assert cli.json("run", *flags)["status"] == "passed"
    assert f"{machine.rocm}/lib/rocm_sysdeps/lib" in cli("exec", "--", "printenv", "LD_LIBRARY_PATH").stdout


@pytest.mark.parametrize(("text", "is_stopped"), [("", True), ("ld.lld (in-process) __ocmlpriv_", False)])
def test_rocms_linker_and_bitcode_are_asked_only_of_a_plugin_without_its_own(cli, machine, tmp_path, text, is_stopped):
    shutil.rmtree(machine.rocm / "llvm")
    shutil.rmtree(machine.rocm / "amdgcn")
    flags = ["--build=none", "--prebuilt-version=0.10.2", *plugin_wheels(tmp_path / "w", text), "--until=smoke"]
    # These wheels hold no JAX, so a run that gets to the smoke test fails there.
    record = cli.json("run", *flags, "--skip-check=rocm-libraries", code=3 if is_stopped else 1)
    assert ("rocm-lld" in record["error"]["message"]) == is_stopped
    assert ("rocm-bitcode" in record["error"]["message"]) == is_stopped


def test_a_distributions_rocm_has_hips_version(home, machine):
    shutil.rmtree(machine.rocm / ".info")
    header = machine.rocm / "include/hip/hip_version.h"
    header.write_text("#define HIP_VERSION_MAJOR 6\n#define HIP_VERSION_MINOR 4\n#define HIP_VERSION_PATCH 43484\n")
    assert rocm_at(machine.rocm).version == "6.4"
    plan = plan_for(home, "smoke", build="none", prebuilt_version="0.10.2", rocm_major=7)
    assert "error: --rocm-major is 7, but this is ROCm 6." in messages(plan, "rocm-version")

    header.unlink()
    touch(machine.rocm, "lib/libamdhip64.so.6", "lib/libamdhip64.so.6.4.43484")
    assert rocm_at(machine.rocm).major == 6


@pytest.mark.parametrize(("folder", "expected"), [("/build/glibc-2.27/nptl", False), ("/proc/self/cwd", True)])
def test_only_a_wheels_own_debug_info_counts(tmp_path, folder, expected):
    (tmp_path / "a.c").write_text("int f(void) { return 1; }")
    options = ["-g", f"-fdebug-prefix-map={tmp_path}={folder}"]
    subprocess.run(["cc", "-shared", *options, "a.c", "-o", "a.so"], cwd=tmp_path, check=True)
    wheel = make_wheel(tmp_path, "jaxlib", "1", {"jaxlib/a.so": (tmp_path / "a.so").read_bytes()})
    assert inspect_wheel(wheel).debug_info is expected
