"""What is decided about ranks, from small cases. tests/system/test_nodes.py runs real ones."""

import signal
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.planning import recipe_of
from workbench.adapters.host.gpu import Gpu
from workbench.base.errors import BadInput, NotReady, WorkerLost
from workbench.base.process import Step
from workbench.engine.records.ranks import Rank, RankState, name_ranks
from workbench.features.nodes import start_up
from workbench.features.nodes.blame import Death, failure_of, first_to_fail
from workbench.features.nodes.messages import FrameReader, Output, Survey, as_frames
from workbench.features.nodes.planning import refuse_unfit, with_ranks
from workbench.features.nodes.srun import ranks_reported_gone
from workbench.features.nodes.stalls import stall_failure, waiting_place
from workbench.features.nodes.survey import check_agreement, check_device_count

GLOO = "JaxRuntimeError: UNKNOWN: Gloo all-reduce failed: Connection closed by peer"
TOLD_TO_END = "F0101 client.h:77] Terminating process because the JAX distributed service detected fatal errors."


def died(number, code, reason="", last_words=()):
    state = RankState.LOST if code is None else RankState.FAILED
    return Death(Rank(number, f"n{number}", state, exit_code=code, reason=reason), last_words)


@pytest.mark.parametrize(
    "culprit",
    [
        died(3, -signal.SIGKILL, last_words=["a retry after: Gloo connect failed"]),
        died(3, 128 + signal.SIGKILL),
        died(3, -signal.SIGSEGV),
        died(3, -signal.SIGABRT, last_words=["F0101 gemm.cc:1] Check failed: ok"]),
        died(3, 1, "ValueError: bad batch"),
        died(3, 1, "ConnectionResetError: Connection reset by peer"),
        died(3, 7),
        died(3, None, "it no longer answers"),
    ],
)
def test_the_rank_that_failed_by_itself_is_named_though_it_is_heard_of_last(culprit):
    survivors = [died(0, 1, GLOO), died(1, -signal.SIGABRT, last_words=[TOLD_TO_END, "@ 0x7f"])]
    assert first_to_fail([*survivors, culprit]) is culprit


def test_a_kill_outranks_an_error_in_unknown_words_and_the_earlier_of_two_alike_wins():
    assert first_to_fail([died(0, 1, "OSError: new words"), died(1, -signal.SIGKILL)]).rank.rank == 1
    assert first_to_fail([died(2, 1, "ValueError: a"), died(1, 1, "KeyError: b")]).rank.rank == 2


def test_the_failure_says_what_the_other_ranks_did():
    deaths = [died(number, 1, "MemoryError: full.") for number in (2, 0, 1)]
    failure = failure_of(deaths[0], [death.rank for death in deaths], run=9)
    assert failure.message == "Rank 2 on n2 failed first: exit code 1, MemoryError: full."
    assert failure.fix == "So did ranks 0-1. Its log: workbench logs 9 --rank 2"
    left_alone = died(0, 1, GLOO)
    early = Rank(1, "n1", RankState.FINISHED, exit_code=0)
    assert "rank 1 had left with exit code 0" in failure_of(left_alone, [left_alone.rank, early], 9).fix
    assert "Check the network" in failure_of(left_alone, [left_alone.rank], 9).fix
    assert isinstance(failure_of(died(1, None, "it no longer answers"), [], 9), WorkerLost)


@given(st.lists(st.integers(0, 0x2FFF).map(chr), max_size=3), st.integers(0, 1500), st.integers(0, 999))
def test_events_of_any_length_survive_being_mixed_by_srun(lines, length, seed):
    random = Random(seed)
    events = {0: Output([*lines, "é" * length]), 17: Output(["@rank 0 .{}", " " * length])}
    waiting = [as_frames(rank, event).splitlines() for rank, event in events.items()] + [["srun: a word"]]
    reader, heard = FrameReader(), []
    while waiting := [frames for frames in waiting if frames]:
        line = random.choice(waiting).pop(0)
        assert len(line.encode()) < 1000
        heard.append(reader.read(line))
    assert "srun: a word" in heard
    assert dict(found for found in heard if isinstance(found, tuple)) == events


def test_srun_s_own_lines_name_the_keepers_that_have_gone():
    ranks = [Rank(number) for number in range(12)]
    gone = ranks_reported_gone("srun: error: n2: tasks 1,9-10: Killed", ranks)
    assert [(rank.rank, rank.node) for rank, _ in gone] == [(1, "n2"), (9, "n2"), (10, "n2")]
    assert ranks_reported_gone("srun: Job step created", ranks) == []
    assert name_ranks([9, 1, 10, 11, 4]) == "ranks 1, 4, 9-11"


def gpus(*devices):
    return [
        Gpu(index=index, target="gfx942", name="MI300X", integrated=False, device=device)
        for index, device in enumerate(devices)
    ]


@pytest.mark.parametrize(
    ("local_rank", "local_ranks", "hip", "for_jax"),
    [(0, 1, "0,1,2,3", "0,1,2,3"), (1, 2, "2,3", "0,1"), (3, 4, "3", "0")],
)
def test_a_rank_gets_its_share_of_the_gpus_that_slurm_gave_its_node(local_rank, local_ranks, hip, for_jax):
    given_gpus = gpus("4", "5", "6", "7")
    share = start_up.share_of(given_gpus, start_up.Place(9, 16, local_rank, local_ranks))
    of_first_node = Step("test", "/", ["train"], {"ROCR_VISIBLE_DEVICES": "0,1,2,3"})
    assert start_up.with_gpus(of_first_node, given_gpus, share).env == {
        "ROCR_VISIBLE_DEVICES": "4,5,6,7",
        "HIP_VISIBLE_DEVICES": hip,
        "JAX_LOCAL_DEVICE_IDS": for_jax,
    }


def test_gpus_that_do_not_go_round_are_refused():
    for count in (0, 1, 3):
        with pytest.raises(NotReady, match="can't be shared evenly by 2 ranks"):
            start_up.share_of(gpus(*map(str, range(count))), start_up.Place(0, 2, 0, 2))
    with pytest.raises(NotReady, match="JAX finds 1 device where the rank has 8"):
        check_device_count(["MI300X"], range(8))


def test_rank_0_is_not_reached_through_a_proxy():
    step = Step("test", "/", ["train"], {"https_proxy": "http://proxy.invalid", "no_proxy": "mine"})
    assert start_up.with_coordinator(step, start_up.Place(1, 2, 0, 1), "n1", 99).env["no_grpc_proxy"] == "mine,n1"


def test_the_rank_that_differs_from_most_is_named():
    ranks = [Rank(number, f"n{number}") for number in range(3)]
    usual = Survey({"jaxlib": "0.10.2 (aa)"}, ["MI300X"] * 8)
    check_agreement(ranks, {0: usual, 1: usual, 2: usual})
    with pytest.raises(
        NotReady, match=r"Rank 0 on n0 sees jaxlib 0.10.2 \(bb\), but rank 1 on n1 sees jaxlib 0.10.2 \(aa"
    ):
        check_agreement(ranks, {0: Survey({"jaxlib": "0.10.2 (bb)"}, usual.devices), 1: usual, 2: usual})
    with pytest.raises(NotReady, match="Rank 2 on n2 sees 7× MI300X, but rank 0 on n0 sees 8× MI300X"):
        check_agreement(ranks, {0: usual, 1: usual, 2: Survey(usual.wheels, ["MI300X"] * 7)})


STACKS = """--- Python stacks of 10 ---
Thread 0x02 (most recent call first):
  File "/work/loader.py", line 5 in fill

Current thread 0x01 (most recent call first):
  File "/usr/lib/python3.12/threading.py", line 355 in wait
  File "/env/lib/python3.12/site-packages/jax/_src/api.py", line 3 in block_until_ready
  File "/env/lib/python3.12/site-packages/maxtext/train.py", line 40 in train_loop
  File "<frozen runpy>", line 198 in _run_module_as_main
--- Python stacks of 11 ---
Current thread 0x03 (most recent call first):
  File "/work/helper.py", line 1 in <module>"""


def test_a_stall_leads_with_the_rank_that_the_others_wait_for(tmp_path):
    assert waiting_place(STACKS) == "train.py:40 in train_loop"
    ranks = [Rank(number, step=4, stalled_at="" if number == 2 else waiting_place(STACKS)) for number in range(4)]
    assert stall_failure(ranks, 60, tmp_path).message == (
        "No step followed step 4 within 60 seconds. Rank 2 was without a Python stack."
        " Ranks 0-1, 3 were at train.py:40 in train_loop."
    )


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({"test": "tests/core_test.py"}, "are for a command or MaxText"),
        ({"command": ["train"], "backend": "offline"}, "offline backend"),
        ({"command": ["train"], "gpus": "any:2"}, "it is Slurm that finds idle GPUs"),
    ],
)
def test_recipes_that_can_have_no_ranks_are_refused(flags, words):
    with pytest.raises(BadInput, match=words):
        refuse_unfit(recipe_of(nodes=2, **flags))


def test_only_runs_with_the_same_ranks_are_compared_by_default():
    layouts = [{}, {"nodes": 2}, {"nodes": 4}, {"nodes": 2, "ranks_per_node": 2}]
    assert len({with_ranks(recipe_of(**layout), "same") for layout in layouts}) == 4
    assert with_ranks(recipe_of(stall_timeout=5), "same") == "same"
