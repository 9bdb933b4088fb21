"""Planning XLA's tests on a small tree that is written as upstream's is."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.planning import messages, plan_for
from tests.support.repos import Repo
from workbench.base.errors import BadInput
from workbench.features.xla_tests.model import XlaTestPlan
from workbench.features.xla_tests.targets.build_files import read_rules

GPU_BUILD = """
SHARED = [":emitter"]
cc_library(name = "emitter", srcs = ["emitter.cc"], hdrs = ["emitter.h"])
cc_library(name = "facade", deps = if_rocm_is_configured([":emitter"]) + if_cuda_is_configured([":other"]))
cc_library(name = "compiler", srcs = ["compiler.cc"], deps = SHARED)
cc_library(name = "other", srcs = ["other.cc"])
xla_cc_test(name = "direct_test", srcs = ["direct_test.cc"], deps = select({"a": SHARED, "b": []}))
xla_cc_test(name = "emitter_test", srcs = ["emitter_test.cc"])
xla_cc_test(name = "compiler_test", srcs = ["compiler_test.cc"], deps = [":compiler"])
xla_cc_test(name = "nvidia_test", srcs = ["nvidia_test.cc"], deps = SHARED, tags = ["requires-gpu-sm90"])
[xla_cc_test(name = "%s_test" % kind, srcs = [kind + ".cc"]) for kind in ["f16", "f32"]]
lit_test_suite(name = "lit", srcs = enforce_glob(["a.hlo", "b.hlo"], include = ["*.hlo"]))
lit_test_suite_for_gpus(name = "specs", srcs = glob(["*.mlir"]), gpus = ["h100", "mi200"], default_tags = ["gpu"])
"""
E2E_BUILD = """
xla_test(name = "wrapped_test", srcs = ["wrapped_test.cc"], deps = ["//xla/gpu:facade"])
xla_test(name = "ring_test", srcs = ["ring_test.cc"], backends = ["gpu"], backend_tags = {"gpu": ["multi_gpu"]})
"""
SOURCES = ("emitter.cc", "emitter.h", "compiler.cc", "other.cc", "emitter_test.cc", "a.hlo", "b.hlo", "c.mlir")
HERMETIC = "common:rocm --config=rocm_clang_hermetic\ncommon:rocm_ci --config=rocm\ncommon:rocm_clang_local --x\n"
CI_SCRIPT = """
EXCLUDED_TESTS=(
    "Gemm.F64*"  # (not on MI300)
    Host.Numa
)
bazel test --action_env=XLA_FLAGS="--xla_gpu_force_compilation_parallelism=16" \\
"""
WRAPPED = "//xla/e2e:wrapped_test"


@pytest.fixture
def xla(tmp_path, machine):
    files = {
        "WORKSPACE": "",
        ".bazelversion": "7.7.0\n",
        ".bazelrc": "import %workspace%/tensorflow.bazelrc\n",
        "tensorflow.bazelrc": HERMETIC + 'test --test_env="GTEST_INSTALL_FAILURE_SIGNAL_HANDLER=1"\n',
        "build_tools/rocm/rocm_xla.bazelrc": "",
        "build_tools/rocm/rocm_tag_filters.sh": "TAG_FILTERS=(\n    -requires-gpu-sm90\n)\n",
        "build_tools/rocm/run_xla_ci_build.sh": CI_SCRIPT,
        "xla/gpu/BUILD": GPU_BUILD,
        "xla/e2e/BUILD": E2E_BUILD,
        "xla/odd/BUILD": 'sharded_test_suite(name = "odd")\n',
    }
    return Repo(tmp_path / "xla", files | {f"xla/gpu/{name}": "" for name in SOURCES})


def labels(home, xla, **flags):
    return [label.removeprefix("//xla/gpu:") for label in plan_for(home, xla=xla, **flags)[XlaTestPlan].bazel_tests]


def test_an_edit_leads_to_its_tests_and_says_how(home, xla):
    xla.write({"xla/gpu/emitter.h": "edited", "xla/gpu/other.cc": "edited", "xla/gpu/b.hlo": "edited"})
    plan = plan_for(home, xla=xla, suite="affected")
    assert messages(plan, "affected").replace("ok: ", "").replace("//xla/gpu:", "").split(" \n") == [
        "No test was found for 1 file of the edits: xla/gpu/other.cc.",
        "b.hlo.test: xla/gpu/b.hlo is its own file.",
        "emitter_test: xla/gpu/emitter.h has its name.",
        "direct_test: xla/gpu/emitter.h is in a library that it uses.",
        f"{WRAPPED}_amdgpu_any: xla/gpu/emitter.h is behind a wrapper that it uses. ",
    ]
    assert labels(home, xla, suite="affected", affected_depth=2)[-1] == "compiler_test"


def test_without_edits_the_change_is_the_commit_or_the_pull_request(home, xla):
    xla.git("checkout", "-qb", "topic")
    xla.commit("One", {"xla/gpu/a.hlo": "one"})
    xla.commit("Two", {"xla/gpu/BUILD": GPU_BUILD.replace('["emitter_test.cc"]', '["emitter_test.cc"], size = "big"')})
    assert labels(home, xla, suite="affected") == ["emitter_test"]
    xla.git("update-ref", "refs/pull/7/head", "HEAD")
    xla.git("checkout", "-q", "main")
    xla.git("branch", "-qD", "topic")
    xla.commit("Later", {"xla/gpu/b.hlo": "later"})
    assert labels(home, f"{xla}@pr/7", suite="affected") == ["a.hlo.test", "emitter_test"]
    # The branch has this pick already, so its own last commit is no part of the change.
    plan = plan_for(home, xla=f"{xla}@main", cherry_pick="xla:main", suite="affected")
    assert plan[XlaTestPlan].bazel_tests == []
    assert "No test that can run here is affected" in plan.warnings[0]


def test_names_files_and_patterns_become_upstreams_targets(home, xla):
    named = [WRAPPED, f"{xla}/xla/gpu/emitter_test.cc::A.B", "gpu/c.mlir", "//xla/gpu:lit", "//xla/gpu:f16_test"]
    expected = [f"{WRAPPED}_amdgpu_any", "emitter_test", "c.mlir.test_mi200", "a.hlo.test", "b.hlo.test", "f16_test"]
    assert labels(home, xla, test=named) == expected
    assert labels(home, xla, test="//xla/e2e/...", backend="cpu") == [f"{WRAPPED}_cpu"]
    xla.write({"xla/empty/BUILD": ""})
    assert plan_for(home, xla=xla, test="//xla/empty:all")[XlaTestPlan].bazel_job.build is None
    assert plan_for(home, xla=xla, test="//xla/odd:all")[XlaTestPlan].bazel_job.build.argv[-1] == "//xla/odd:all"
    assert labels(home, xla, test="//xla/odd:odd_shard_1") == ["//xla/odd:odd_shard_1"]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ({"test": "//xla/gpu:direkt_test"}, "Did you mean //xla/gpu:direct_test"),
        ({"test": "//xla/gpu:emitter"}, "is no test"),
        ({"test": "//xla/gpu:nvidia_test"}, "tagged requires-gpu-sm90"),
        ({"test": "//xla/e2e:ring_test", "skip_gpu_tests": "on"}, "needs a GPU"),
        ({"test": ["//xla/gpu:direct_test", "tests/core_test.py"]}, "both XLA's tests and JAX's"),
        ({"test": "//xla/gpu:direct_test", "keyword": 'a") || system("b'}, "-k can't be"),
        ({"test": "//xla/gpu:direct_test::A:B"}, "no name of a case"),
        ({"xla_tool": "hlo-opt"}, "has no //xla/tools:hlo-opt"),
    ],
)
def test_mistakes_are_named_before_anything_is_built(home, xla, flags, said):
    with pytest.raises(BadInput, match=said):
        plan_for(home, xla=xla, **flags)


def test_a_saved_suite_wins_over_affected_and_may_hold_labels(home, xla):
    home.settings_file.write_text('[suites]\naffected = ["//xla/gpu:f32_test"]\n')
    assert labels(type(home)(), xla, suite="affected") == ["f32_test"]


def test_only_tests_that_are_tagged_for_a_gpu_need_one(home, xla, machine):
    with_gpu = plan_for(home, xla=xla, test="//xla/e2e:ring_test")
    assert [gpu.target for gpu in with_gpu.gpus] == ["gfx942"]
    assert [step.stage for step in with_gpu.steps] == ["build", "test"]
    machine.gpus()
    plain = plan_for(home, xla=xla, test="//xla/gpu:direct_test", gfx="gfx950")
    assert (plain.errors, plain.gpus, plain.sources["jax"]) == ([], [], None)
    assert [check.id for check in plan_for(home, xla=xla, test=WRAPPED, gfx="gfx950").errors] == ["gpu"]


def test_the_command_is_upstreams_and_other_logs_change_no_option_of_the_build(home, xla, machine, monkeypatch):
    job = plan_for(home, xla=xla, test=WRAPPED)[XlaTestPlan].bazel_job
    argv = job.test.argv
    assert argv.index("--bazelrc=build_tools/rocm/rocm_xla.bazelrc") < argv.index("test")
    assert argv.index("--config=rocm_ci") < argv.index("--repo_env=TF_ROCM_AMDGPU_TARGETS=gfx942")
    assert "--test_env=GTEST_INSTALL_FAILURE_SIGNAL_HANDLER=1" in job.build.argv
    tags = next(word for word in argv if word.startswith("--test_tag_filters=")).partition("=")[2].split(",")
    assert "-requires-gpu-sm90" in tags
    assert all(tag.startswith("-") for tag in tags)
    assert list(job.known_failures) == ["*::Gemm.F64*", "*::Host.Numa"]

    monkeypatch.setenv("XLA_FLAGS", "--xla_mine")
    logged = plan_for(home, xla=xla, test=WRAPPED, xla_log="emitter=3")[XlaTestPlan].bazel_job
    assert logged.build == job.build
    assert logged.process.env["XLA_FLAGS"] == "--xla_gpu_force_compilation_parallelism=16 --xla_mine"
    changed = {word.partition("=")[0] for word in set(logged.test.argv) - set(argv)}
    assert changed == {"--test_arg", "--nocache_test_results"}

    own_clang = plan_for(home, xla=xla, test=WRAPPED, clang=machine.bin / "clang")[XlaTestPlan].bazel_job
    assert "--config=rocm_clang_local" in own_clang.test.argv


PIECES = [
    "a(name=",
    '"%s"',
    '"{}"',
    "[",
    "]",
    "(",
    ")",
    ",",
    "+",
    "%",
    ".format(",
    "glob(",
    "select(",
    "{",
    "}",
    ":",
    "1",
]


@given(st.lists(st.sampled_from([*PIECES, "x", " for x in ", "\nx = "]), max_size=12))
def test_no_build_file_makes_the_reader_raise(pieces):
    rules = read_rules(f"cc_test(name = {''.join(pieces)})", lambda: ["a.cc"])
    assert rules is None or all(isinstance(rule.name, str) for rule in rules)
