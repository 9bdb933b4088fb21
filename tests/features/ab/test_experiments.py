"""Whole experiments on the published jax."""

import json
from pathlib import Path

import psutil
import pytest

from tests.support.command_line import wait_until
from tests.support.practice import lend_downloads
from tests.support.repos import Repo, jax_files
from tests.support.stand_ins import make_wheel
from workbench.features.environments.usage import find_usage

PUBLISHED = ["--build=none", "--prebuilt-version=0.10.2", "--backend=cpu"]
# While the file `hold` exists, the fifth process waits.
BENCHMARK = """
import os, pathlib, time, mine
calls = pathlib.Path("calls")
count = len(calls.read_text()) if calls.exists() else 0
calls.write_text("x" * (count + 1))
while count == 4 and os.path.exists("hold"):
    time.sleep(0.05)
is_b = "IS_B" in os.environ
for step in range(6):
    print(f"completed step: {step}, seconds: 0.1, loss: {9 - step + (0.5 if is_b and step >= 4 else 0)}")
print("rate:", (800 if is_b else 1000) + count)
"""
MODULE = """
HloModule step, input_output_alias={ {}: (0, {}, may-alias) }

ENTRY main {
  x = f32[512,512] parameter(0)
  a = f32[512,512] tanh(x)
  b = f32[512,512] multiply(a, a)
  ROOT c = f32[512,512] add(b, x)
}
"""
TESTS = """
import pathlib, jax

def test_breaks():
    assert {breaks}

def test_mended():
    assert not {breaks}

def test_unlucky():
    mark = pathlib.Path({mark!r})
    was_tried, _ = mark.exists(), mark.touch()
    assert was_tried

def test_stays():
    pass
"""


@pytest.fixture
def cli(cli, downloads):
    (cli.home / "store").rmdir()
    lend_downloads(downloads, cli.home)
    return cli


def turns(answer):
    return " ".join(f"{trial['purpose']}-{trial['side']}" for trial in answer["trials"])


def test_a_lower_rate_is_slower_across_a_kill_and_the_users_packages_serve_both_sides(cli, home, tmp_path):
    everyday = cli.json("run", *PUBLISHED, "--until=install")["env"]
    cli("exec", "--", "uv", "pip", "install", make_wheel(tmp_path, "mine", "1", {"mine.py": ""}))
    (tmp_path / "benchmark.py").write_text(BENCHMARK)
    (tmp_path / "hold").touch()
    # With other links, B might install other wheels.
    sides = ["--b", "set_env=IS_B=1", "--b", "find_links=."]
    question = ["ab", *PUBLISHED, *sides, r"--metric=rate: (\d+)", "--higher-is-better", "--", "python", "benchmark.py"]
    cli.json(question[0], "--detach", *question[1:])
    wait_until(lambda: (tmp_path / "calls").exists() and len((tmp_path / "calls").read_text()) == 5)
    before = cli.json("experiment", 1)
    psutil.Process(before["pid"]).kill()
    cli("cancel", before["trials"][-1]["run"])
    (tmp_path / "hold").unlink()
    assert (cli.json("experiment", 1)["status"], before["pairs"]) == ("lost", 1)

    assert set(find_usage(home).wheels.values()) == {"experiment 1"}

    (tmp_path / "benchmark.py").write_text(f"{BENCHMARK}time.sleep(1)")
    assert "benchmark.py has changed since" in cli("experiment", 1, "resume", code=2).stderr
    (tmp_path / "benchmark.py").write_text(BENCHMARK)

    answer = cli.json("experiment", 1, "resume", code=1)
    assert turns(answer) == (
        "build-a build-b first-a first-b timed-a timed-b build-a build-b timed-b timed-a timed-a timed-b"
    )
    assert "experiment 1" not in find_usage(home).wheels.values()
    assert (answer["status"], answer["verdict"], answer["pairs"], answer["diverges_at"]) == ("failed", "slower", 3, 4)
    assert 1.2 < answer["interval"][0] < answer["ratio"] < answer["interval"][1] < 1.3
    assert [each["what"] for each in answer["differences"]] == ["recipe find_links", "recipe set_env"]
    records = [json.loads((home.runs / f"{trial['run']}/run.json").read_text()) for trial in answer["trials"][-4:]]
    assert len({record["env"]["name"] for record in records} - {everyday["name"]}) == 2
    assert not any("pip install" in Path(record["folder"], "log").read_text() for record in records)
    page = cli("experiment", 1, "--markdown").stdout
    assert "# Experiment 1. B is slower: +24." in page
    assert "At step 4 they part" in page


def test_an_edit_of_the_script_meanwhile_ends_it_without_a_verdict(cli, tmp_path):
    (tmp_path / "edits.py").write_text("open(__file__, 'a').write('\\n')")
    answer = cli.json("ab", *PUBLISHED, "--b=set_env=IS_B=1", "--timing-only", "--", "python", "edits.py", code=2)
    assert "edits.py has changed since the experiment began" in answer["error"]["message"]
    assert (turns(answer), answer["verdict"]) == ("build-a build-b first-a", None)


def test_a_metric_that_captures_no_number_is_quoted_and_a_rate_is_warned_of(cli):
    question = ["ab", *PUBLISHED, "--b=set_env=IS_B=1", "--timing-only", r"--metric=tokens/s: \S+"]
    done = cli(*question, "--", "echo", "tokens/s: 12", code=2)
    assert "The pattern captured 'tokens/s: 12'" in done.stdout
    assert "For a rate, give --higher-is-better" in done.stdout


def test_a_module_is_timed_warm_and_its_kernels_and_first_pass_are_named(cli, tmp_path):
    (tmp_path / "step.hlo").write_text(MODULE)
    sides = ["--b", "xla_flag=--xla_disable_hlo_passes=fusion"]
    answer = cli.json("ab", *PUBLISHED, "--hlo=step.hlo", "--reference=none", *sides, "--pairs=1")
    assert (answer["verdict"], answer["pairs"], answer["interval"]) == ("unknown", 1, None)
    assert "! unknown" in cli("experiment").stdout
    assert answer["hlo"]["parting"]["pass_a"] == "fusion"
    assert answer["hlo"]["a"][0]["memory"]["arguments"] == 512 * 512 * 4
    assert any("tanh" in kernel["other_op"] and kernel["other_calls"] == 1 for kernel in answer["kernels"])
    first_a, first_b, timed, _ = answer["trials"][2:]
    assert 0 < timed["value"] < timed["compile_seconds"]
    assert not {"hlo", "trace"} & {path.name for path in (cli.home / f"runs/{timed['run']}").iterdir()}
    compared = cli("compare", first_a["run"], first_b["run"]).stdout
    assert "Kernel time for each step and device" in compared
    assert "They part" in compared


def test_only_the_tests_that_a_repeat_confirms_count(cli, tmp_path):
    tests = {"tests/core_test.py": TESTS.format(breaks=True, mark=str(tmp_path))}
    jax = Repo(tmp_path / "jax", jax_files() | tests)
    edited = TESTS.format(breaks=False, mark=str(tmp_path / "mark")) + "\ndef test_new():\n    assert False\n"
    jax.write({"tests/core_test.py": edited})
    flags = ["--test=tests/core_test.py", "--retries=0", "--test-workers=1"]
    answer = cli.json("ab", "--jax", jax, *PUBLISHED, *flags, code=1)
    assert turns(answer) == "build-a build-b first-a first-b repeat-b repeat-a"
    assert sorted(answer["newly_failing"]) == ["tests/core_test.py::test_breaks", "tests/core_test.py::test_new"]
    assert (answer["fixed"], answer["verdict"]) == (["tests/core_test.py::test_mended"], None)
    page = cli("experiment", "last").stdout
    assert "test_unlucky: newly failing, but not in the repeat" in page
    assert "jax: tests/core_test.py" in page
