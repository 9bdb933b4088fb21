"""The practice XLA's own tests and tools, with real Bazel, googletest, gdb and clangd."""

import json
import re
import subprocess
from pathlib import Path

import pexpect

from tests.support.command_line import PROGRAM, need
from tests.support.practice import REDUCE

LINALG = "//xla/runtime:linalg_test"
ODD = f"{LINALG}::Sum.OddLength"
ROUGH_CASES = """
#include <gtest/gtest.h>
#include <unistd.h>
TEST(A, Passes) {}
TEST(A, Crashes) { std::abort(); }
TEST(A, Hangs) { if (std::getenv("HANG")) sleep(60); }
TEST(A, PassesAlone) { EXPECT_EQ(testing::UnitTest::GetInstance()->test_to_run_count(), 1); }
TEST(B, Exits) { _exit(0); }
TEST(B, Known) { FAIL() << "as ever"; }
class Many : public testing::TestWithParam<int> {};
TEST_P(Many, WithANameThatIsLongEnoughForAFewThousandOfThemNotToFitIntoOneArgument) {}
INSTANTIATE_TEST_SUITE_P(Numbers, Many, testing::Range(0, 1500));
"""
ROUGH_RULES = """
xla_cc_test(name = "rough_test", srcs = ["rough_test.cc"], deps = [], copts = ["-O0"])
xla_cc_test(name = "empty_test", srcs = [], deps = [])
"""


def results_of(practice, record):
    return {test["id"].rpartition(":")[2]: test for test in practice.json("results", record["id"])["tests"]}


def outcomes_of(practice, record):
    return {name: test["outcome"] for name, test in results_of(practice, record).items() if "Many" not in name}


def test_the_wrong_result_fails_in_a_named_case_and_is_looked_at_again_without_bazel(practice):
    record = practice.run("--xla=./p/xla@wrong-result", "--suite=affected", code=1)
    assert (record["wheels"], record["env"], record["sources"]["jax"]) == ([], None, None)
    assert [stage["name"] for stage in record["stages"]] == ["sources", "build", "test"]
    [failure] = practice.json("results", "last", "--failed")["tests"]
    assert (failure["id"], record["tests"]["passed"]) == (ODD, 3)
    by_hand = subprocess.run(failure["command"], shell=True, capture_output=True, text=True)
    assert "[  FAILED  ] Sum.OddLength" in by_hand.stdout
    assert f'classname="{LINALG}" name="Sum.OddLength"' in practice("results", "last", "--junit").stdout

    again = practice.json("rerun", "last", "--failed", "--xla-log=linalg_test=1", code=1)
    assert again["build"] is None
    assert "summing 3 values" in results_of(practice, again)["Sum.OddLength"]["output"]

    need("gdb")
    gdb = pexpect.spawn(PROGRAM[0], [*PROGRAM[1:], "gdb", "--test", ODD], env=practice.environment(), timeout=60)
    for prompt, line in (("(gdb)", "break xla::Sum"), ("(gdb)", "run"), ("Sum.OddLength", ""), ("Breakpoint 1,", "")):
        gdb.expect_exact(prompt)
        if line:
            gdb.sendline(line)
    gdb.close(force=True)

    mended = practice.run("--xla=./p/xla", f"--test={LINALG}")
    assert practice.json("compare", record["id"], mended["id"])["fixed"] == [ODD]
    cached = practice.run("--xla=./p/xla", f"--test={LINALG}")
    assert (cached["tests"]["cached"], results_of(practice, cached)["MatMul.Square"]["cached"]) == (4, True)
    other_flags = practice("run", "p", "--xla=./p/xla", f"--test={LINALG}", "--xla-flag=--xla_gpu_autotune_level=0")
    assert "cached" not in other_flags.stdout
    assert "discarding analysis cache" not in other_flags.stderr
    assert "Compiling" not in other_flags.stderr


def test_a_bisection_finds_it_with_no_wheel_and_no_jax(practice):
    ends = ["--good=does-not-compile~1", "--bad=wrong-result", "--repeats=2"]
    found = practice.json("bisect", "--xla=./p/xla", f"--test={LINALG}", *ends)
    assert found["culprit"]["commit"] == practice.xla.git("rev-parse", "wrong-result")
    runs = [practice.json("show", step["run"]) for step in found["steps"]]
    assert [run for run in runs if run["wheels"] or run["sources"]["jax"] or "cached" in (run["tests"] or {})] == []
    broken = practice.run("--xla=./p/xla@does-not-compile", f"--test={LINALG}", code=1)
    assert ([stage["status"] for stage in broken["stages"]], broken["error"]["kind"]) == (
        ["passed", "failed", "pending"],
        "build",
    )


def test_a_crash_or_a_hang_names_its_case_and_the_rest_still_run(practice):
    rules = (practice.xla.path / "xla/runtime/BUILD").read_text() + ROUGH_RULES
    practice.xla.write({"xla/runtime/BUILD": rules, "xla/runtime/rough_test.cc": ROUGH_CASES})
    known = practice.cwd / "known.toml"
    known.write_text('[[failure]]\ntest = "//xla/runtime:rough_test::B.Known"\n')
    record = practice.run("--xla=./p/xla", "--suite=affected", f"--known-failures={known}", code=1)
    assert outcomes_of(practice, record) == {
        "A.Passes": "passed",
        "A.Crashes": "crashed",
        "A.Hangs": "passed",
        "A.PassesAlone": "flaky",
        "B.Exits": "crashed",
        "B.Known": "known_failed",
        "empty_test": "error",
    }
    assert record["tests"]["passed"] == 1502
    assert results_of(practice, record)["A.Crashes"]["signal"] == "SIGABRT"

    rough = ["--xla=./p/xla", "--test=//xla/runtime:rough_test"]
    hang = practice.run(*rough, "-k", "hangs or (b. and known)", "--set-env=HANG=1", "--test-timeout=1", code=1)
    assert outcomes_of(practice, hang) == {"A.Hangs": "timed_out", "B.Known": "failed"}
    assert practice.run(*rough, "-k", "many")["tests"]["passed"] == 1500
    assert practice.run(*rough, "-k", "absent", code=1)["error"]["message"] == "No test was selected."
    mistyped = practice.run(rough[0], f"{rough[1]}::A.Pases", code=1)
    assert results_of(practice, mistyped)["A.Pases"]["missing"]
    whole = "--test=//xla/runtime:linalg_test"
    beside = practice.run(rough[0], whole, f"{whole}::Sum.Nope", code=1)["tests"]
    assert (beside["passed"], beside["errors"]) == (4, 1), "a mistyped case is noticed beside its whole test too"
    traced = practice.run(rough[0], f"{rough[1]}::A.Crashes", "--backtrace", code=1)
    assert re.search(r"#\d+ .*A_Crashes_Test::TestBody", results_of(practice, traced)["A.Crashes"]["output"])


def test_only_a_test_that_is_tagged_for_a_gpu_sees_one(practice, machine):
    machine.gpus("gfx942", "gfx942")
    for stand_in in machine.bin.iterdir():
        stand_in.unlink()
    say_card = '  if (auto mask = getenv("ROCR_VISIBLE_DEVICES")) printf("card %s\\n", mask);\n'
    practice.xla.replace("xla/tests/device_test.cc", "  const bool", say_card + "  const bool")
    done = practice("run", "--xla=./p/xla", "--test=//xla/tests/...", "--gpus=1", "--xla-log=all=1")
    assert "2 passed on rocm" in done.stdout
    assert re.findall(r"card \d", done.stderr) == ["card 1"]
    assert "discarding analysis cache" not in done.stderr


def test_a_lit_test_fails_at_its_line_and_a_commits_tool_is_built_once(practice):
    fold = "xla/tools/tests/fold.hlo"
    first = practice("tool", "hlo-opt", "p", "--", f"p/xla/{fold}")
    assert first.stdout == "total = constant 10\npositive = constant 0 2\n"
    practice.xla.replace(REDUCE, "total = 0", "total = 1")
    record = practice.run("--xla=./p/xla", f"--test={fold}", code=1)
    assert results_of(practice, record)["tests/fold.hlo.test"]["message"].startswith(f"{fold}:3: error: CHECK")

    stored = practice("tool", "//xla/tools:hlo-opt", "p", "--", f"p/xla/{fold}")
    assert (stored.stdout, stored.stderr) == (first.stdout, "")
    assert practice("tool", "hlo-opt", "p", "--", "absent.hlo", code=2).stderr == "usage: hlo-opt FILE\n"
    as_a_run = practice.run("--xla-tool=hlo-opt", f"--tool-arg=p/xla/{fold}")
    assert (as_a_run["command"]["exit_code"], as_a_run["build"]) == (0, None)


def test_real_clangd_reads_an_edited_file_through_the_database(practice):
    practice.xla.write({"xla/util/new.h": "#pragma once\nconstexpr int kNew = 1;\n"})
    practice.xla.replace(
        "xla/runtime/linalg_test.cc", "namespace {", '#include "xla/util/new.h"\nnamespace {\nint a = kNew;'
    )
    before = set(practice.xla.path.rglob("*"))
    written = practice.json("clangd", "p")
    assert set(practice.xla.path.rglob("*")) - before == {Path(written["file"])}
    assert "compile_commands" not in practice.xla.git("status", "--short")
    entries = json.loads(Path(written["file"]).read_text())
    assert len(entries) == written["entries"] == 8
    assert all(Path(entry["file"]).is_relative_to(practice.xla.path) for entry in entries)

    def check():
        file = practice.xla.path / "xla/runtime/linalg_test.cc"
        return subprocess.run([need("clangd"), f"--check={file}", "--check-lines=1"], capture_output=True, text=True)

    assert check().returncode == 0
    Path(written["file"]).unlink()
    assert "file not found" in check().stderr


def test_a_backport_is_a_matrix(practice):
    practice.xla.git("branch", "release-1", "wrong-result")
    practice.xla.git("branch", "release-0", "does-not-compile~5")
    question = ["matrix", "p", "--each-xla=release-0,release-1", "--cherry-pick=xla:main~1", "--jax=fitting"]
    said = practice(*question, "--suite=affected", code=2).stdout
    assert "conflicts with xla" in said
    assert "1 passed" in said
