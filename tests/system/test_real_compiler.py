"""The published ROCm plugin's own compiler, with no GPU and no ROCm."""

import json
import os
import shutil
import signal
import subprocess
import zipfile
from pathlib import Path

import pytest

from tests.support.command_line import CommandLine
from tests.support.stand_ins import rocm_tree
from workbench.adapters.offline.descriptions import OFFLINE_FOLDER
from workbench.adapters.offline.empty_libraries import FOLDER_NAME

pytestmark = pytest.mark.system

OFFLINE = ["--backend=offline", "--build=none", "--skip-check=disk"]
NEWEST = [*OFFLINE, "--prebuilt-version=0.12.0"]
OLDER = [*OFFLINE, "--prebuilt-version=0.10.2"]
PROGRAM = """
import jax
from workbench_offline import devices
gpus = devices()
x = jax.ShapeDtypeStruct((256, 256), "float32", sharding=jax.sharding.SingleDeviceSharding(gpus[0]))
jax.jit(jax.numpy.tanh).lower(x).compile()
print(len(gpus), gpus[0].device_kind, "and", jax.numpy.ones(1).device.platform)
"""


@pytest.fixture(scope="module")
def cli(tmp_path_factory):
    cli = CommandLine(tmp_path_factory.mktemp("home"), tmp_path_factory.mktemp("work"))
    yield cli
    shutil.rmtree(cli.home)


@pytest.fixture(scope="module")
def newest(cli):
    return cli.json("run", *NEWEST, "--gfx=gfx90a,gfx942", "--until=smoke")


@pytest.fixture(scope="module")
def older(cli):
    return cli.json("run", *OLDER, "--gfx=gfx90a,gfx942,gfx950", "--topology=1x2", "--env=older")


def wheel_of(record, kind):
    return Path(next(wheel["file"] for wheel in record["wheels"] if wheel["kind"] == kind))


def changed_copy(wheel, folder, ending, change):
    with zipfile.ZipFile(wheel) as old, zipfile.ZipFile(folder / wheel.name, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name.endswith(ending) else old.read(name))
    return folder / wheel.name


def test_the_newest_release_compiles_for_each_target(newest):
    assert newest["status"] == "passed"
    assert newest["executed"] is False
    assert newest["tests"] is None
    assert [wheel["kind"] for wheel in newest["wheels"]] == ["jax", "jaxlib", "plugin", "pjrt"]
    assert [program["target"] for program in newest["compiled"]] == ["gfx90a", "gfx942"]
    mi300x = newest["compiled"][1]
    assert mi300x["memory"]["arguments"] == 64 * 256 * 2
    assert mi300x["memory"]["limit"] == 206141652992 * 3 // 4
    assert mi300x["fits"]
    assert mi300x["fusions"] > 0
    assert mi300x["custom_calls"] > 0
    assert mi300x["collectives"] == 0


def test_an_older_release_compiles_across_gpus_and_ends_at_the_smoke_stage(older):
    assert [stage["name"] for stage in older["stages"]] == ["sources", "build", "install", "smoke"]
    assert [program["target"] for program in older["compiled"]] == ["gfx90a", "gfx942", "gfx950"]
    assert all(program["collectives"] for program in older["compiled"])


def test_no_output_reads_as_a_result_from_a_gpu(cli, newest):
    for arguments in (["show", newest["id"]], ["report", newest["id"]], ["runs"], ["logs", newest["id"]]):
        assert "nothing ran on a GPU" in cli(*arguments).stdout, arguments
    assert "✓" not in cli("show", newest["id"]).stdout


def test_a_command_gets_the_devices_and_dumps_llvm_ir(cli, newest):
    flags = [*NEWEST, "--gfx=gfx942", "--topology=2x4", "--dump-hlo", "--set-env=LD_LIBRARY_PATH=/mine"]
    record = cli.json("run", *flags, "--", "python", "-c", PROGRAM)
    folder = Path(record["folder"])
    assert "8 AMD Instinct MI300X and cpu" in (folder / "log").read_text()
    assert list(folder.glob("hlo/*tanh*gfx942_gpu_after_optimizations.txt"))
    assert any("amdgpu_kernel" in file.read_text() for file in folder.glob("hlo/*tanh*.ll"))


def test_exec_takes_another_gpus_description(cli, older, tmp_path):
    text = (OFFLINE_FOLDER / "gfx942.txtpb").read_text().replace("AMD Instinct MI300X", "My MI325X")
    (tmp_path / "spec.pbtxt").write_text(text, encoding="utf-16")
    flags = ["--env=older", "--gfx=gfx942", "--gpu-spec", tmp_path / "spec.pbtxt"]
    done = cli("exec", *flags, "--", "python", "-c", PROGRAM)
    assert done.stdout == "2 My MI325X and cpu\n"
    assert "nothing runs on one" in done.stderr


def test_other_backends_never_see_the_empty_libraries(cli, older, machine, monkeypatch):
    empty = cli.home / "envs/older" / FOLDER_NAME
    assert (empty / "libamdhip64.so.7").exists()
    # As inside an offline shell.
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{empty}:/mine")
    for backend in ("cpu", "rocm"):
        path = cli("exec", "--env=older", f"--backend={backend}", "--", "printenv", "LD_LIBRARY_PATH").stdout
        assert FOLDER_NAME not in path
        assert "/mine" in path


def test_a_rocm_that_has_every_library_is_used(cli, older, tmp_path):
    rocm = rocm_tree(tmp_path / "rocm")
    empty = cli.home / "envs/older" / FOLDER_NAME
    shutil.copytree(empty, rocm / "lib", dirs_exist_ok=True)
    assert cli.json("run", *OLDER, "--gfx=gfx942", "--env=older", "--rocm", rocm)["status"] == "passed"
    assert not list(empty.glob("lib*"))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda library: library[: len(library) // 2], "The plugin is damaged: _solver.so"),
        (lambda library: library.replace(b"libstdc++.so.6\0", b"libmissing.so6\0"), "libmissing.so6"),
    ],
    ids=["cut short", "needs a library that is not ROCm's"],
)
def test_a_damaged_plugin_fails_and_is_named(cli, older, tmp_path, change, cause):
    damaged = changed_copy(wheel_of(older, "plugin"), tmp_path, "/_solver.so", change)
    record = cli.json("run", *OLDER, "--gfx=gfx942", "--env=older", "--wheel", damaged, code=1)
    assert cause in record["error"]["message"]
    assert record["error"]["kind"] == "smoke"
    assert record["compiled"] is None


def test_a_jax_without_the_private_names_is_told_so(cli, older, tmp_path):
    def rename(source):
        return source.replace(b"_topology_factories", b"_renamed_factories")

    changed = changed_copy(wheel_of(older, "jax"), tmp_path, "xla_bridge.py", rename)
    record = cli.json("run", *OLDER, "--gfx=gfx942", "--env=older", "--wheel", changed, code=3)
    assert "JAX 0.10.2 can't compile offline, because it lacks" in record["error"]["message"]
    assert "_topology_factories" in record["error"]["message"]


def test_a_compiler_that_needs_a_gpu_is_told_so_and_its_wheels_are_not_blamed(cli, older, tmp_path):
    def refuse_as_0_7_does(source):
        refusal = "Expect autotune result cache hit for deviceless compilation"
        return (
            source
            + f"""
def compile_or_get_cached(*args, **kwargs):
    print("failed call to hipInit: HIP_ERROR_NoDevice")
    raise RuntimeError("INTERNAL: {refusal}")
""".encode()
        )

    changed = changed_copy(wheel_of(older, "jax"), tmp_path, "jax/_src/compiler.py", refuse_as_0_7_does)
    record = cli.json("run", *OLDER, "--gfx=gfx942", "--env=older", "--wheel", changed, code=3)
    assert "JAX 0.10.2 can't compile offline, because its compiler asks for a real GPU" in record["error"]["message"]
    assert [finding["id"] for finding in record["findings"]] == ["smoke-failed"]


def test_code_for_another_target_fails(cli, older, tmp_path):
    # The workbench takes the first name in the file, and XLA ignores it since it is in another field.
    text = (OFFLINE_FOLDER / "gfx90a.txtpb").read_text().replace('device_description_str: "AMD Instinct MI250"', "")
    (tmp_path / "spec").write_text(f"device_description_str: \"gcn_arch_name: 'gfx942'\"\n{text}")
    record = cli.json("run", *OLDER, "--env=older", "--gpu-spec", tmp_path / "spec", code=1)
    assert "made code for gfx90a, not for gfx942" in record["error"]["message"]


def test_inspect_tells_their_compiler_and_ignores_glibcs_debug_info(cli, newest):
    found = cli.json("inspect", wheel_of(newest, "pjrt"))
    assert found["debug_info"] is False
    assert found["gpu_compilers"][0].startswith("AMD clang version 23")
    assert found["has_linker"]
    assert found["has_bitcode"]


def test_they_are_held_against_rocm_before_they_are_installed(cli, newest, machine):
    flags = ["--build=none", "--prebuilt-version=0.12.0", "--env=never", "--until=smoke", "--skip-check=disk"]
    (machine.rocm / "lib/libamdhip64.so.7").touch()
    shutil.rmtree(machine.rocm / "llvm")
    shutil.rmtree(machine.rocm / "amdgcn")
    said = cli("run", *flags, code=3).stderr
    for library in ("librccl.so.1", "librocm_sysdeps_drm.so.2", "libhipsolver.so.1"):
        assert library in said
    assert "libamdhip64" not in said
    assert "rocm-lld" not in said
    assert "rocm-bitcode" not in said
    assert not (cli.home / "envs/never/venv").exists()


def test_the_self_test_compiles_offline_where_there_is_no_gpu(cli, older, machine):
    machine.rocminfo_says("ROCk module is NOT loaded, possibly no GPU devices")
    said = cli("selftest", "--skip-check=disk", code=3).stdout
    report = (cli.cwd / "workbench-selftest.md").read_text()
    assert report.count("✗ failed") == 1
    assert "offline: nothing runs on a GPU | ✓ passed" in report
    assert "## rocminfo" in report
    assert "ROCk module is NOT loaded, possibly no GPU devices" in report
    assert "/sys/class/kfd" in report or os.path.exists("/dev/kfd")
    assert "send" not in said


CONVOLUTION = """HloModule private_model
ENTRY main {
  images = f32[4,12,12,8] parameter(0)
  kernel = f32[5,5,8,16] parameter(1)
  scaled = f32[4,12,12,8] tanh(images)
  features = f32[4,8,8,16] convolution(scaled, kernel), window={size=5x5}, dim_labels=b01f_01io->b01f
  ROOT squared = f32[4,8,8,16] multiply(features, features)
}
"""


def test_a_triage_names_the_first_bad_release_and_its_script_aborts_by_itself(cli, newest):
    (cli.cwd / "model.hlo").write_text(CONVOLUTION)
    found = json.loads(cli("lab", "triage", "model.hlo", *NEWEST, "--gfx=gfx942", "--releases=2", "--json").stdout)
    assert (found["verdict"], found["shrunk"]["after"], found["executed"]) == ("crash", 3, False)
    assert "--xla_disable_hlo_passes=conv-rewriter" in found["blame"]["cures_whole"]
    report = Path(found["report"])
    assert "may not happen on a GPU" in report.read_text()
    # A later release may have been published since.
    verdicts = {release["version"]: release["has_fault"] for release in found["releases"]}
    assert len(verdicts) == 2
    assert None not in verdicts.values()
    if "0.11.2" in verdicts:
        assert found["first_bad"] == "0.12.0"
    script = [newest["env"]["python"], "-B", report.with_name("reproduce.py")]
    done = subprocess.run(script, env={"PATH": "/usr/bin:/bin"}, cwd=cli.cwd, capture_output=True, text=True)
    assert done.returncode == -signal.SIGABRT
    assert "Check failed" in done.stderr


def test_a_module_is_the_workload_of_a_run_and_has_its_figures(cli, older):
    (cli.cwd / "model.hlo").write_text(CONVOLUTION)
    record = cli.json("run", *OLDER, "--env=older", "--gfx=gfx942", "--hlo=model.hlo")
    assert record["module"]["verdict"] == "compiled"
    (program,) = record["compiled"]
    assert program["memory"]["arguments"] == 4 * (4 * 12 * 12 * 8 + 5 * 5 * 8 * 16)
    assert program["custom_calls"] == 1


def test_an_offline_ab_gives_the_growth_in_memory_and_no_time(cli, older):
    program = PROGRAM.replace("(256, 256)", "(256, int(__import__('os').environ['WIDTH']))")
    sides = ["--a=set_env=WIDTH=256", "--b=set_env=WIDTH=384"]
    answer = cli.json("ab", *OLDER, "--gfx=gfx942", "--env=older", *sides, "--", "python", "-c", program)
    assert (answer["executed"], answer["verdict"], answer["ratio"], answer["kernels"]) == (False, None, None, [])
    assert [answer["hlo"][side][0]["memory"]["total"] for side in "ab"] == [2 * 4 * 256 * 256, 2 * 4 * 256 * 384]
    page = cli("experiment", "last").stdout
    assert "nothing ran on a GPU. Both sides compile. B needs more memory" in page
    assert "No kernel spills more or fewer registers." in page
    (kernel,) = cli.json("hlo", answer["trials"][-1]["run"], "--summary")["registers"]
    assert kernel["vector_registers"] > 0
