"""What a log's structure decides: prefixes, ranks, chained exceptions, and which advice fits."""

import random
import sys

import pytest

from workbench.adapters.logs import logfile, rows, scanning
from workbench.adapters.logs.diagnosis import diagnose
from workbench.adapters.logs.lines import read_line
from workbench.adapters.logs.rules import Trait
from workbench.adapters.logs.situation import Situation

OUT_OF_MEMORY = "jax.errors.JaxRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying to allocate 3GiB."
TIMED_OUT = "F0101 10:00:09.000000 7 client.h:9] Terminating process because the JAX distributed service detected "
TIMED_OUT += "fatal errors."
STEP = "I0101 10:00:00.000000 7 log.py:1] completed step: 3, seconds: 1.5, loss: 2.5"
DURING = ["", "During handling of the above exception, another exception occurred:", ""]
# Each launcher's prefix, and the name that it gives to rank 3.
PREFIXES = {
    "": "",
    "2030-01-02T03:04:05.678Z ": "",
    "[2030-01-02 03:04:05] ": "",
    "03:04:05 ": "",
    "Jan  2 03:04:05 box train[12]: ": "",
    "{:2}: ": "3",
    "2030-01-02T03:04:05.6+01:00 {}: ": "3",
    "{}: 2030-01-02 03:04:05,678 ": "3",
    "[1,{}]<stderr>:": "3",
    "[rank{}]: ": "3",
    "\x1b[36m(Trainer pid={}, ip=192.0.2.1)\x1b[0m ": "pid=3, ip=192.0.2.1",
    "node0{}: ": "node03",
    "[pod/job-{}/main] ": "job-3",
}


def traceback(exception):
    return ["Traceback (most recent call last):", '  File "a.py", line 1, in f', "    g()", exception]


def of_rank(rank, *lines):
    return [f"{rank:2}: {line}" for line in lines]


@pytest.fixture
def explain(tmp_path):
    def explain(*lines, situation=None, ending="\n"):
        (tmp_path / "log").write_bytes((ending.join(lines) + ending).encode())
        return diagnose(tmp_path / "log", situation=situation)

    return explain


def ids(findings):
    return [finding.id for finding in findings]


@pytest.mark.parametrize("seed", range(len(PREFIXES)))
def test_the_failed_rank_is_found_however_the_ranks_are_mixed(explain, monkeypatch, seed):
    chance = random.Random(seed)
    monkeypatch.setattr(logfile, "_BLOCK", chance.choice([300, 1000, 1 << 18]))
    prefix, name = list(PREFIXES.items())[seed]
    outputs = {3: [STEP, *traceback(OUT_OF_MEMORY), *DURING, *traceback("\x1b[35mValueError\x1b[0m: bad 7")]}
    if name:
        outputs |= {rank: [STEP, *traceback("KeyError: 1"), *DURING, TIMED_OUT, "Aborted"] for rank in (0, 1, 2)}
    turns = [rank for rank, output in outputs.items() for _ in output]
    chance.shuffle(turns)
    lines = [prefix.format(rank) + outputs[rank].pop(0) for rank in turns]
    first, *others = explain(*lines, ending=chance.choice(["\n", "\r\n"]))
    assert first.cause.endswith("ValueError: bad 7")
    assert first.ranks == ([name] if name else [])
    assert "bad 7" in lines[first.line - 1]
    assert "KeyError" not in str(others)


def test_any_bytes_are_read_and_both_searches_agree(tmp_path, monkeypatch):
    parts = [*traceback(OUT_OF_MEMORY), *DURING, TIMED_OUT, STEP, " 1: ", "\x1b[31m", "\x00", "{x}", "\xff", "9" * 40]
    parts += ["LLVM ERROR: ", "\n", "\n", "\n", "\r", "\r\n"]
    for seed in range(15):
        chance = random.Random(seed)
        (tmp_path / "log").write_bytes("".join(chance.choices(parts, k=60)).encode("latin-1"))
        monkeypatch.setattr(scanning, "_WORTH_COMPILING", 1 << 40)
        word_by_word = diagnose(tmp_path / "log")
        monkeypatch.setattr(scanning, "_WORTH_COMPILING", 0)
        assert diagnose(tmp_path / "log") == word_by_word != []


def test_a_platform_without_hyperscan_gets_the_plain_search(monkeypatch):
    monkeypatch.setitem(sys.modules, "hyperscan", None)
    assert scanning._finder((b"needle",), size=1 << 30)(b"a needle") == [(8, b"needle")]


@pytest.mark.parametrize("line", ["clang-18: error: no", "[12 / 90] Compiling", "[1] 4242 killed", "12:30 is late"])
def test_what_only_looks_like_a_prefix_stays(line):
    assert read_line(line)[:3] == ("", "", line)


def test_what_every_rank_repeats_is_one_finding(explain):
    lines = [line for rank in (2, 0, 1) for line in of_rank(rank, *traceback(f"ValueError: no shard {rank}"))]
    (only,) = explain(*lines)
    assert (only.cause, only.ranks, only.line) == ("Rank 2 and 2 more: ValueError: no shard 2", ["2", "0", "1"], 4)


def test_clocks_overrule_the_order_of_the_log(explain):
    late = of_rank(0, "E0101 10:00:05.000000 7 a.cc:1] Memory access fault by GPU node-1")
    early = of_rank(1, "F0101 10:00:01.000000 7 b.cc:2] Check failed: size > 0")
    assert ids(explain(*late, *early)) == ["check-failed", "gpu-memory-fault"]


def test_the_rank_that_the_run_names_comes_first(explain):
    survivor = of_rank(0, *traceback("OSError: the others are gone"))
    named = "Rank 1 on n2 failed first: signal SIGKILL."
    assert explain(*survivor, named)[0].cause == "Rank 1: It failed first, on n2: signal SIGKILL."
    assert ids(explain(*survivor, *of_rank(1, OUT_OF_MEMORY), named))[0] == "gpu-out-of-memory"


def test_a_silent_death_outranks_the_survivors_but_slurms_own_kill_does_not(explain):
    killed = "srun: error: n2: task 1: Killed"
    assert explain(*of_rank(0, TIMED_OUT), killed)[0].ranks == ["1"]
    assert ids(explain(*of_rank(0, TIMED_OUT), "srun: Terminating StepId=4.0", killed)) == ["distributed-peer-lost"]
    assert ids(explain(*of_rank(1, TIMED_OUT), killed))[0] == "distributed-peer-lost"


def test_an_error_that_training_outlived_comes_after_the_one_that_ended_it(explain):
    found = explain(*traceback("ModuleNotFoundError: No module named 'wandb'"), OUT_OF_MEMORY, STEP, "OSError: gone")
    assert found[0].cause == "OSError: gone"


def test_the_last_exception_is_found_whatever_its_name(explain):
    (only,) = explain(*traceback("KeyError: 1"), *DURING, *traceback("StopIteration"))
    assert (only.id, only.line, only.cause) == ("first-error", 11, "StopIteration")


def test_a_traceback_counts_though_a_script_logged_it_as_information(explain):
    relayed = [f"I0101 10:00:00.5 7 relay.py:2] {line}" for line in traceback(OUT_OF_MEMORY)]
    assert ids(explain(*relayed)) == ["gpu-out-of-memory"]
    assert explain(relayed[-1]) == []


def test_an_exception_that_python_ignores_is_no_failure(explain):
    ignored = ["Exception ignored in: <function Writer.__del__>", *traceback("KeyError: 1"), *DURING]
    ignored += traceback("AttributeError: closed")
    assert explain(STEP, *ignored) == []
    assert explain(*traceback("OSError: full"), *ignored)[0].cause == "OSError: full"


def test_a_scripts_exception_does_not_hide_the_error_of_the_program_that_it_ran(explain):
    found = explain("ERROR: the genrule failed", *traceback("subprocess.CalledProcessError: Command 'b' returned 1"))
    assert [finding.cause for finding in found] == ["ERROR: the genrule failed"]


@pytest.mark.parametrize(
    ("reason", "quoted"),
    [
        (["F0101 10:00:01.5 7 xla/b.cc:2] Check failed: size > 0"], "b.cc:2 failed: Check failed: size > 0"),
        (["terminate called after throwing an instance of 'x'", "  what():  no table"], "no table"),
        (["python: a.cpp:3: void f(): Assertion `n > 0' failed."], "n > 0"),
        (["LLVM ERROR: Cannot select: v2i8", "In function: fusion_2"], "v2i8. The kernel is fusion_2."),
        (
            ["F20300101 10:00:01.5 7 a.cc:2] Non-OK-status: s.status()", "Status: INTERNAL: no tile"],
            "INTERNAL: no tile",
        ),
        (["mylib: unable to map the table"], "unable to map the table"),
        (["LLVM ERROR: something went wrong in", "the scheduler"], "wrong in the scheduler"),
    ],
)
def test_an_abort_never_hides_its_reason(explain, reason, quoted):
    assert quoted in explain(*reason, "Fatal Python error: Aborted")[0].cause


def test_a_line_that_explains_another_takes_its_place(explain):
    capture = "Hip error: 'operation not permitted when stream is capturing'(900)"
    assert ids(explain(capture, "rocBLAS error: Could not initialize Tensile host: x")) == ["stream-capture"]


def test_a_wait_counts_only_if_it_never_ends(explain):
    waiting = "E0101 10:00:00.5 7 r.cc:1] This thread has been waiting for `x` for 10 seconds and may be stuck."
    assert ids(explain(STEP, waiting)) == ["collective-stuck"]
    assert explain(waiting, STEP) == []


def test_a_progress_bar_does_not_write_over_an_error(explain):
    (only,) = explain("start", " 10%|#\rValueError: no data\r 20%|##\r")
    assert (only.line, only.cause) == (2, "ValueError: no data")


def test_a_cause_is_found_deep_in_one_long_line(explain):
    (only,) = explain(" 4: " + "x" * 20_000 + " Memory access fault by GPU node-9 " + "y" * 20_000)
    assert only.ranks == ["4"]
    assert "fault by GPU node-9" in only.cause
    assert len(only.cause) < 400


def test_repeats_are_skipped_and_what_follows_them_is_not(explain, monkeypatch):
    monkeypatch.setattr(logfile, "_BLOCK", 4096)
    monkeypatch.setattr(rows, "_END", 100)
    monkeypatch.setattr(scanning, "_FLOOD", 10)
    read = []
    monkeypatch.setattr(rows, "read_line", lambda text: read.append(text) or read_line(text))
    noise = [f"WARNING: {number} could not be fetched: error: 404" for number in range(2000)]
    (only,) = explain(*noise, "ValueError: at last", *noise)
    assert only.line == 2001
    assert len(read) < 150


def run_with(*traits, **settings):
    return Situation(frozenset(traits), {"set_env": [], "xla_flag": []} | settings)


def test_advice_fits_the_workload(explain):
    def advice(*lines, situation=None):
        first = explain(*lines, OUT_OF_MEMORY, situation=situation)[0]
        return first.fix, first.settings

    larger_pool = {"set_env": ["XLA_PYTHON_CLIENT_MEM_FRACTION=0.93"]}
    for fix, settings in (advice(situation=run_with("maxtext")), advice(STEP)):
        assert "per_device_batch_size" in fix
        assert "--test-workers" not in fix
        assert settings == larger_pool
    assert advice(situation=run_with(Trait.TESTS)) == ("Use fewer --test-workers, or a smaller problem.", {})
    assert advice(situation=run_with("maxtext", Trait.LARGE_POOL))[1] == {}


def test_advice_fits_the_machine(explain):
    failure = "Call returned HSA_STATUS_ERROR_OUT_OF_RESOURCES"
    assert "WSL" not in str(explain(failure))
    assert "WSL" in explain("WSL environment detected.", failure)[0].fix


def test_a_setting_is_offered_only_where_it_would_change_something(explain):
    def first(situation):
        return explain("RaggedDot is only supported with Shardy.", situation=situation)[0]

    assert first(run_with("maxtext", maxtext_option=[])).settings == {"maxtext_option": ["shardy=True"]}
    # MaxText as somebody's own command takes no settings from the recipe.
    assert first(run_with("maxtext")).settings == {}
    tried = first(run_with("maxtext", maxtext_option=["shardy=True"]))
    assert tried.settings == {}
    assert tried.fix.endswith("This run already had shardy=True.")


@pytest.mark.parametrize("trait", [Trait.CPU, Trait.OFFLINE])
def test_a_run_that_needs_no_gpu_is_not_told_that_it_has_none(explain, trait):
    lines = [*traceback("ValueError: No AMD GPUs were found"), *traceback("OSError: gone")]
    assert ids(explain(*lines, situation=run_with())) == ["plugin-sees-no-gpu", "first-error"]
    assert ids(explain(*lines, situation=run_with(trait))) == ["first-error"]


def test_the_header_that_absl_prints_before_it_is_set_up_is_taken_off():
    line = read_line("I0000 00:00:1900000000.123456  4242 client.cc:30] Memory access fault by GPU")
    assert (line.message, line.source, line.time) == ("Memory access fault by GPU", "client.cc:30", "")
    assert line.is_notice


def test_rccl_giving_up_without_its_logger_is_a_cause(explain):
    assert ids(explain("[FATAL ERROR]: HIP failure: 'invalid context'")) == ["rccl-failed"]
