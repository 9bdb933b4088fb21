"""Reading modules, dumps and flags, and telling the replay's own failures from faults."""

import signal
from pathlib import Path

import pytest

from workbench.base.errors import BadInput
from workbench.engine.planning.debug_switches import as_xla_flags
from workbench.engine.recipe.model import Recipe
from workbench.engine.recipe.reading import override
from workbench.engine.records.module_result import ModuleVerdict
from workbench.features.lab.blame import read_pass_dumps
from workbench.features.lab.flags import flags_of_dump, laid_over, split_flags
from workbench.features.lab.hlo.graph import parse_module
from workbench.features.lab.hlo.rewriting import anonymous, donated_inputs, with_donations, without_notes
from workbench.features.lab.model import Findings, ReleaseVerdict
from workbench.features.lab.outcomes import Outcome, failure_of, obstacle
from workbench.features.lab.privacy import anonymous_forms
from workbench.features.lab.programs import Program
from workbench.features.lab.replayer import Reply
from workbench.features.lab.sources import modules_in

DUMPED = """HloModule jit_secret, input_output_alias={ {1}: (0, {}, may-alias) }, num_partitions=2

FileNames
1 "/private/model.py"

%secret_sum.1 (a: f32[], b: f32[]) -> f32[] {
  %a = f32[] parameter(0)
  %b = f32[] parameter(1)
  ROOT %c = f32[] add(f32[] %a, f32[] %b)
}

ENTRY %main.2 (secret_weights: f32[2]) -> (f32[], f32[2]) {
  %secret_weights = f32[2]{0} parameter(0), metadata={op_name="secret, with \\"{quotes\\"" source_file="/private/m.py"}
  %zero = f32[] constant(0)
  %total = f32[] reduce(f32[2]{0} %secret_weights, f32[] %zero), dimensions={0}, to_apply=%secret_sum.1
  %twice = f32[2]{0} add(%secret_weights, %secret_weights)
  ROOT %both = (f32[], /*index=1*/f32[2]{0}) tuple(%total, %twice)
}
"""


def test_a_dump_reads_the_same_after_it_is_printed():
    module = parse_module(DUMPED)
    assert len(module) == 8
    assert module.entry["total"].operands == ("secret_weights", "zero")
    assert module.entry["total"].callees() == ["secret_sum.1"]
    assert str(parse_module(str(module))) == str(module)


def test_donation_follows_the_outputs():
    module = parse_module(DUMPED)
    edited = without_notes(module)
    edited.entry.root = "twice"
    assert "input_output_alias={ {}: (0, {}, may-alias) }" in str(with_donations(edited, donated_inputs(module)))


def test_no_name_or_path_is_left_for_strangers():
    for keeps_inputs in (False, True):
        text = str(anonymous(parse_module(DUMPED), keeps_inputs=keeps_inputs))
        assert "secret" not in text
        assert "private" not in text
        assert "input_output_alias" in text
    stablehlo = """#loc1 = loc("/private/model.py":3:4)
module @jit_secret {
  func.func public @main(%arg0: tensor<f32> loc("secret(x)")) -> (tensor<f32> {jax.result_info = "secret"}) {
    %0 = call @secret_layer(%arg0) : (tensor<f32>) -> tensor<f32> loc(callsite("secret"(#loc1) at #loc1))
  }
  func.func private @secret_layer(%arg0: tensor<f32>) -> tensor<f32>
}"""
    (form,) = anonymous_forms(Program(stablehlo, None, is_stablehlo=True))
    assert "secret" not in form.text
    assert "model.py" not in form.text
    assert "call @f2(%arg0)" in form.text


def test_a_dumps_options_become_flags_without_those_of_its_machine():
    options = """xla_disable_hlo_passes: "algsimp"
xla_disable_hlo_passes: "layout assignment"
xla_gpu_autotune_level: 0
xla_gpu_cuda_data_dir: "None"
xla_dump_to: "/somewhere"
xla_backend_extra_options: {
  key: "a"
  value: ""
}
"""
    flags = laid_over(flags_of_dump(options), "--xla_gpu_autotune_level=2", "--xla_disable_hlo_passes=cse")
    assert flags == [
        "--xla_disable_hlo_passes=algsimp,layout assignment,cse",
        "--xla_gpu_autotune_level=2",
        "--xla_backend_extra_options=a",
    ]
    assert split_flags(as_xla_flags(flags)) == flags


@pytest.mark.parametrize(
    ("key", "typed", "stored"),
    [
        ("xla_flag", ["xla_a=1 --xla_b='x y'"], ["--xla_a=1", "--xla_b=x y"]),
        ("xla_flag", ["--xla_gpu_enable_command_buffer="], ["--xla_gpu_enable_command_buffer="]),
        ("reference", " JAX-v0.12.0", "0.12.0"),
        ("reference", "Run: 4", "run:4"),
        ("hlo", "m.hlo", "/here/m.hlo"),
    ],
)
def test_what_people_type_is_tidied(key, typed, stored):
    assert override(Recipe(), {key: typed}, Path("/here")).value(key) == stored


@pytest.mark.parametrize(("key", "typed"), [("xla_flag", ["fast"]), ("reference", "interpeter"), ("lab", "shrunk")])
def test_mistakes_are_refused(key, typed):
    with pytest.raises(BadInput, match="can't be"):
        override(Recipe(), {key: typed}, Path("/here"))


def test_a_module_that_never_finished_compiling_comes_first(tmp_path):
    for name in (
        "module_0001.jit_a.before_optimizations.txt",
        "module_0001.jit_a/module.mlir",
        "module_0002.jit_b.before_optimizations.txt",
        "module_0002.jit_b.gfx942_gpu_after_optimizations.txt",
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "module_0001.jit_a.debug_options").write_text("xla_gpu_autotune_level: 0\n")
    first, second = modules_in(tmp_path, "", prefers_stablehlo=True)
    assert (first.name, first.path.name, first.flags) == ("jit_a", "module.mlir", ["--xla_gpu_autotune_level=0"])
    assert second.name == "jit_b"
    assert modules_in(tmp_path, "a", prefers_stablehlo=False)[0].path.suffix == ".txt"
    with pytest.raises(BadInput, match="Did you mean jit_"):
        modules_in(tmp_path, "jit_c", prefers_stablehlo=True)


def test_pass_dumps_are_read_from_the_right(tmp_path):
    for name, text in {
        "0000.after_layout.after_pipeline-start.before_cse": "a",
        "0001.after_layout.after_cse.before_dce": "a",
        "0002.after_layout.after_dce.before_fusion": "b",
    }.items():
        (tmp_path / f"module_0000.jit_f.{name}.txt").write_text(text)
    (tmp_path / "module_0001.autotuned.0000.p.after_other.before_x.txt").write_text("c")
    dumps = read_pass_dumps(tmp_path)
    assert [(dump.name, dump.has_changed) for dump in dumps[1:]] == [("cse", False), ("dce", True)]
    assert dumps[-1].following == "fusion"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("HloModule m, is_scheduled=true", "before_optimizations"),
        ("c = f32[20]{0} constant({...})", "--xla_dump_large_constants"),
        ('custom-call(), custom_call_target="xla_ffi_python_cpu_callback"', "callbacks"),
    ],
)
def test_what_can_not_be_replayed_says_what_to_do(text, words):
    assert words in obstacle(Program(text, None), executes=True).fix


def reply(exit_code, phase, error="", output=""):
    return Reply(exit_code, phase, {"error": error} if error else {}, output, Path())


@pytest.mark.parametrize(
    ("ending", "verdict"),
    [
        (reply(-signal.SIGSEGV, "run"), "crash"),
        (reply(-signal.SIGSEGV, "prepare"), "unsupported"),
        (reply(-signal.SIGKILL, "compile"), "unsupported"),
        (reply(-signal.SIGALRM, "compile"), "hang"),
        (reply(1, "compile", output="LLVM ERROR: Cannot select"), "crash"),
        (reply(1, "prepare", output="Unknown flag in XLA_FLAGS: --xla_new"), "unsupported"),
        (reply(0, "compile", "RuntimeError: INTERNAL: RET_CHECK failure"), "error"),
        (reply(0, "compile", "RuntimeError: NOT_FOUND: No FFI handler registered for te_gemm"), "unsupported"),
        (reply(0, "compile", "RuntimeError: expected CustomCallOp with a sharding attribute"), "unsupported"),
    ],
)
def test_only_the_compilers_own_failures_are_faults(ending, verdict):
    assert failure_of(ending).verdict == verdict


def test_a_fault_is_the_same_under_other_names_and_another_error_is_no_cure():
    def error(words):
        return failure_of(reply(0, "compile", f"RuntimeError: INTERNAL: {words}"))

    fault = error('No config for %dot_general.7 = f32[8,64] dot(%layer_0, %w), metadata={op_name="a/b"}')
    assert error("No config for %dot.1 = f32[2,2] dot(%parameter.1, %parameter.2)").is_same_fault(fault)
    other = error("A needed pass did not run")
    assert not other.is_same_fault(fault)
    assert not other.cures(fault)
    assert not Outcome(ModuleVerdict.OK).cures(Outcome(ModuleVerdict.MISMATCH))


@pytest.mark.parametrize(
    ("faults", "first_bad"),
    [([False, True, True], "1"), ([True, True], None), ([False, True, False], None), ([False, None, True], None)],
)
def test_the_first_bad_release_follows_a_good_one(faults, first_bad):
    releases = [ReleaseVerdict(str(number), ModuleVerdict.OK, has) for number, has in enumerate(faults)]
    assert Findings(releases=releases).first_bad == first_bad
