"""What the offline backend plans and refuses, and the empty libraries that it makes."""

import ctypes
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.planning import messages, plan_for
from workbench.adapters.offline.compiled import Figures
from workbench.adapters.offline.descriptions import OFFLINE_FOLDER, read_description, shipped_targets
from workbench.adapters.offline.empty_libraries import write_libraries
from workbench.adapters.offline.needed_exports import needed_exports
from workbench.base.errors import BadInput
from workbench.features.command.model import CommandPlan
from workbench.features.wheels.model import WheelsPlan

PUBLISHED = {"backend": "offline", "build": "none", "prebuilt_version": "0.10.2"}


def test_it_needs_no_gpu_no_rocm_and_no_repository(home):
    plan = plan_for(home, **PUBLISHED, gfx="gfx942")
    assert not plan.errors
    assert plan.until == "smoke"
    assert [wheel.package for wheel in plan[WheelsPlan].wheels] == [
        "jax",
        "jaxlib",
        "jax-rocm7-plugin",
        "jax-rocm7-pjrt",
    ]
    assert "nothing runs on a GPU" in messages(plan, "backend")


def test_no_variable_of_the_users_can_put_a_program_on_a_gpu(home, machine):
    plan = plan_for(home, **PUBLISHED, gfx="gfx942", command=["true"], set_env="JAX_PLATFORMS=rocm")
    assert plan.gpus == []
    assert plan[CommandPlan].command.env["JAX_PLATFORMS"] == "cpu"
    assert plan[CommandPlan].command.env["ROCR_VISIBLE_DEVICES"] == ""


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({}, "must be told which GPU"),
        ({"gfx": "gfx1100"}, "no description of gfx1100"),
        ({"gfx": "gfx942", "test": "tests/core_test.py"}, "JAX's tests execute"),
        ({"gfx": "gfx942", "suite": "smoke"}, "JAX's tests execute"),
        ({"gfx": "gfx942", "profile": "on"}, "--profile"),
        ({"gfx": "gfx942", "topology": "0x8"}, "topology can't be"),
        ({"gfx": "gfx942", "gpu_spec": OFFLINE_FOLDER / "gfx950.txtpb"}, "describes gfx950"),
        ({"gpu_spec": OFFLINE_FOLDER / "workbench_offline.py"}, "describes no AMD GPU"),
        ({"gpu_spec": "/no/such/file"}, "/no/such/file"),
        ({"gfx": "gfx942", "set_env": "XLA_PYTHON_CLIENT_MEM_FRACTION=most"}, "not a number"),
    ],
)
def test_bad_input_names_its_cause(home, machine, flags, cause):
    with pytest.raises(BadInput, match=cause):
        plan_for(home, **PUBLISHED, **flags)


def test_a_description_of_ones_own_names_the_target_and_the_limit(home, tmp_path, monkeypatch):
    spec = tmp_path / "gpu_target_config.pbtxt"
    spec.write_text('# gcn_arch_name: "gfx900"\r\ndevice_memory_size: 1000\r\n gcn_arch_name: "gfx1300:xnack-"\r\n')
    monkeypatch.setenv("XLA_PYTHON_CLIENT_MEM_FRACTION", ".9")
    plan = plan_for(home, **PUBLISHED, gpu_spec=spec)
    assert plan.targets == ["gfx1300"]
    assert plan.memory_limits == {"gfx1300": 900}


def test_another_backend_warns_that_it_ignores_the_absent_machine(home):
    plan = plan_for(home, "smoke", **PUBLISHED | {"backend": "cpu"}, topology="1x8")
    assert "warning: --topology and --gpu-spec" in messages(plan, "backend")


def test_each_shipped_description_says_where_its_figures_come_from():
    assert {"gfx90a", "gfx942", "gfx950"} <= set(shipped_targets())
    for target in shipped_targets():
        description = read_description(OFFLINE_FOLDER / f"{target}.txtpb")
        assert description.target == target
        assert "The figures are" in description.text.partition("gpu_device_info")[0]


@given(st.lists(st.sampled_from(["gcn_arch_name", "device_memory_size", ":", '"', "gfx942", "9" * 30, "7", "#", "\n"])))
def test_any_description_is_read_or_refused(tmp_path_factory, words):
    path = tmp_path_factory.getbasetemp() / "description"
    path.write_text("".join(words))
    try:
        assert read_description(path).memory > 0
    except BadInput as error:
        assert error.fix


def test_aliased_memory_counts_once():
    figures = Figures("gfx942", 60, 50, 40, 30, fusions=1, custom_calls=0, collectives=0)
    assert figures.against(100, "step").fits
    assert not figures.against(99, "step").fits


def compile_library(path, source, *options):
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-xc", "-", "-xnone", *options, "-o", path], input=source.encode(), check=True
    )


def test_empty_libraries_hold_rocms_symbols_with_their_versions_and_no_others(tmp_path):
    real, empty = tmp_path / "real", tmp_path / "empty"
    real.mkdir()
    empty.mkdir()
    (real / "versions").write_text("hip_9.9 { global: hipNew; };")
    options = ["-Wl,-soname,libamdtest.so.9", f"-Wl,--version-script={real}/versions"]
    compile_library(real / "libamdtest.so.9", "int hipNew(void) { return 0; }", *options)
    source = "int hipNew(void), rocblas_new(void), xla_lost(void); int f(void) { return hipNew() + rocblas_new()%s; }"
    for name, more in (("whole.so", ""), ("broken.so", " + xla_lost()")):
        compile_library(tmp_path / name, source % more, real / "libamdtest.so.9", f"-Wl,-rpath,{empty}")

    exports = needed_exports([tmp_path / "whole.so", tmp_path / "broken.so"])
    assert exports == {"libamdtest.so.9": {"hipNew": "hip_9.9", "rocblas_new": ""}}
    write_libraries(exports, empty)
    assert ctypes.CDLL(tmp_path / "whole.so").f() == 200
    with pytest.raises(OSError, match="xla_lost"):
        ctypes.CDLL(tmp_path / "broken.so")


def test_a_pasted_description_is_read_without_its_comments(tmp_path):
    lines = ["core_count: 1 # device_memory_size: 2", "\xa0device_memory_size: 3", "\x1b[32mgcn_arch_name: 'gfx942'"]
    (spec := tmp_path / "spec").write_text("\n" * 500_000 + "\n".join([*lines, 'device_description_str: "No. #1"']))
    description = read_description(spec)
    assert (description.target, description.memory, description.name) == ("gfx942", 3, "No. #1")
    assert " device_memory_size: 3\ngcn_arch_name" in description.text
