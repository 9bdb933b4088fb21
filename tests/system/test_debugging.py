"""Commands and the debug switches, on real JAX with real gdb."""

import json
import re
from pathlib import Path

import pexpect
import pytest

from tests.support.command_line import PROGRAM, need, wait_until
from tests.support.practice import REDUCE, TOTAL
from tests.support.repos import Repo, maxtext_files
from tests.support.stand_ins import make_wheel

TOTAL_OF = "import sys, jax_practice_plugin as p, numpy; print(p.total(numpy.ones(int(sys.argv[1]))))"
PLANTED = """  XLA_LOG("my line");
  if (x.size() == 7) *(volatile int*)0 = 1;
  if (x.size() == 9) for (;;) { int sleep_for_ever() asm("pause"); sleep_for_ever(); }
  double total"""


@pytest.fixture
def planted(practice):
    need("gdb")
    practice.xla.replace(REDUCE, "  double total", PLANTED)
    return ["--xla", practice.xla, "--symbols=xla/runtime"]


def test_a_log_line_shows_on_the_next_exec_and_a_crash_leads_to_the_users_file(practice):
    need("gdb")
    practice.run("--xla", practice.xla, "--symbols=xla/runtime", "--until=install")
    caching = "--set-env=JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS=0"
    assert practice("exec", caching, "--", "python", "-c", TOTAL_OF, "4").stdout == "4.0\n"
    assert list(Path(practice.home).glob("programs/*/jit*"))
    practice.xla.replace(REDUCE, "  double total", PLANTED)
    assert "has changed since these wheels were built" in practice("exec", "--", "true").stderr
    done = practice("exec", "--rebuild", caching, "--", "python", "-c", TOTAL_OF, "4")
    assert done.stdout == "4.0\n"
    assert "reduce.cc:7] my line" in done.stderr
    crash = practice("exec", "--backtrace", "--", "python", "-c", TOTAL_OF, "7", code=139).stdout
    assert re.search(rf"#0 +xla::Sum .* at {practice.xla}/{REDUCE}:8\n", crash)

    argv = [*PROGRAM[1:], "gdb", "--test", TOTAL]
    plain = practice.environment() | {"TERM": "dumb"}
    practice.run("--xla", practice.xla, "--symbols=xla/runtime", "--test=tests/linalg_test.py::test_trace")
    with pexpect.spawn(PROGRAM[0], argv, env=plain, timeout=60, dimensions=(500, 200)) as gdb:
        for typed, answer in (("break reduce.cc:7", "pending"), ("run", f"Breakpoint 1, .*{practice.xla}/{REDUCE}")):
            gdb.expect(r"\(gdb\)")
            gdb.sendline(typed)
            gdb.expect(answer)
        gdb.send("set confirm off\nquit\n")
        gdb.expect(pexpect.EOF)


def test_a_test_that_crashes_has_its_native_stack_and_one_that_passes_its_logs(practice, planted):
    record = practice.run(
        *planted,
        "--backtrace",
        "--xla-log=hlo_pass_pipeline",
        "-k",
        "test_total",
        "--retries=0",
        "--test=tests/linalg_test.py",
        code=1,
    )
    (crashed,) = practice.json("results", "last", "--failed")["tests"]
    assert record["tests"]["passed"] == 1
    assert crashed["outcome"] == "crashed"
    assert "SIGSEGV" in crashed["message"]
    assert f"{practice.xla}/{REDUCE}:8" in crashed["output"]
    assert "hlo_pass_pipeline.cc" in practice("logs", "last").stdout.partition("PASSED")[0]


def test_a_hung_command_gives_its_stack_on_demand_and_has_a_time_limit(practice, planted):
    number = practice.json("run", "p", *planted, "--detach", "--json", "--", "python", "-c", TOTAL_OF, "9")["id"]
    wait_until(lambda: "] my line" in practice("logs", number).stdout)
    stacks = practice("stack", number).stdout
    assert practice.json("cancel", number)["status"] == "cancelled"
    assert re.search(rf"#\d+ .*xla::Sum .* at {practice.xla}/{REDUCE}:9\n", stacks)
    too_long = practice.json("run", "p", *planted, "--command-timeout=1", "--", "sleep", "99", code=1)
    assert too_long["command"]["timed_out"]
    assert practice.json("run", "p", *planted, "--", "python", "-c", "input()", code=1)["command"]["exit_code"] == 1


def test_real_dumps_are_listed_and_their_diff_shows_the_change_and_no_numbering(practice):
    def dump(program, *flags):
        text = f"import jax, jax.numpy as jnp, numpy\n{program}\nprint(jax.jit(step)(*numpy.ones((2, 3))))"
        return practice.json("run", "p", "--dump-hlo", *flags, "--", "python", "-c", text)

    first = dump("def step(a, b): return jnp.sin(a) - b", "--dump-passes=simplif", "--profile")
    renumbered = dump("jnp.cos(numpy.ones(5))\n\ndef step(a, b): return jnp.sin(a) - b")["id"]
    other = dump("def step(a, b): return jnp.tanh(a) - b")["id"]
    passes = [entry["pass"] for entry in practice.json("hlo", first["id"], "--module=jit_step")]
    assert passes[0] == "before_optimizations"
    assert "simplif" in passes[1]
    assert "after_optimizations" in passes
    assert " sine(" in practice("hlo", first["id"], "--pass=before_optimizations").stdout
    assert practice.json("hlo", first["id"], renumbered, "--module=jit_step")["diff"] == []
    changed = "\n".join(practice.json("hlo", first["id"], other)["diff"])
    assert re.search(r"^-.* sine\(", changed, re.M)
    assert re.search(r"^\+.* tanh\(", changed, re.M)
    (trace,) = Path(first["folder"]).glob("trace/**/*.xplane.pb")
    assert b"jit_step" in trace.read_bytes()


def test_maxtext_from_a_checkout_is_installed_run_compared_and_fails_on_nan(practice, tmp_path):
    make_wheel(tmp_path / "links", "wb-optimiser", "1", requires=["jax", "jaxlib"])
    checkout = Repo(tmp_path / "maxtext", maxtext_files(requires=["wb-optimiser>=1"]))
    before = checkout.fingerprint()
    flags = [
        "p",
        "--maxtext",
        checkout,
        f"--find-links={tmp_path / 'links'}",
        *(f"--wheel={wheel}" for wheel in Path(practice.home).glob("store/*/jax*-0.10.2-*")),
    ]
    first = practice.json("maxtext", *flags)
    assert first["command"]["training"] | {"quartiles": None} == {
        "steps": 20,
        "warm_up": 3,
        "median_seconds": 0.101,
        "quartiles": None,
        "median_tflops": 1.5,
        "last_loss": 6.1,
        "nan_step": None,
    }
    (given,) = re.findall(r"^given True (\{.*\}) TRUE (.*)", practice("logs", "last").stdout, re.M)
    assert json.loads(given[0].replace("'", '"')) == {
        "hardware": "cpu",
        "dataset_type": "synthetic",
        "steps": "20",
        "monitor_goodput": "false",
        "base_emb_dim": "256",
    }
    assert Path(given[1]).parent == Path(practice.home, "programs")
    assert "wb-optimiser==1" in Path(first["folder"], "packages.txt").read_text()
    slower = practice.json("maxtext", "pace=0.2", "steps=12")
    said = practice("compare", first["id"], slower["id"]).stdout
    assert "step time +99.0% (median 0.101s" in said
    assert f"run {slower['id']}: loss" in said
    assert "middle half 0.2 to 0.202" in said
    assert practice.json("maxtext", "nan_from=7", code=1)["command"]["training"]["nan_step"] == 7
    assert practice.json("verify")["problems"] == []
    assert checkout.fingerprint() == before
    checkout.write(maxtext_files(jax="0.12.0", python=">=3.19"))
    said = practice("maxtext", code=3).stderr
    assert "needs JAX 0.12.0 or later, and this is 0.10.2" in said
    assert "--python 3.19" in said
