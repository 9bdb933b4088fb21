"""The pure search, on random histories."""

import math
import random
import statistics
from collections import defaultdict

import pytest

from benchmarks.made_up_histories import World, make_world, search
from workbench.features.bisect.evidence import Side, Verdict
from workbench.features.bisect.metric import Numbers
from workbench.features.bisect.moves import MoveKind
from workbench.features.bisect.outcomes import Outcomes
from workbench.features.bisect.points import Point, Rev
from workbench.features.bisect.search import Search

OLD_END = Point(Rev("0"))


def small_world(seed, **shares):
    dice = random.Random(seed)
    jax = dice.randint(1, 40)
    moves = dice.randint(1, min(jax, 8))
    return make_world(dice, jax, moves, dice.randint(moves, 60), **shares), dice


@pytest.mark.parametrize("finds_fix", [False, True])
def test_it_is_never_wrong_and_is_exact_when_the_culprit_and_its_parent_build(finds_fix):
    ranges = 0
    for seed in range(400):
        world, dice = small_world(seed, broken=(0, 0.1, 0.5)[seed % 3])
        found, (source, commit) = search(world, dice, finds_fix=finds_fix), world.culprit
        assert found.answer.kind == MoveKind.ANSWER, seed
        assert world.culprit in found.candidates, seed
        is_plain = not {(source, commit), (source, commit - 1)} & world.broken
        assert (found.candidates == [world.culprit]) == is_plain, seed
        ranges += not is_plain
    assert ranges > 30


def test_an_interface_that_changes_inside_a_move_misleads_it_never_and_stops_it_only_there():
    for seed in range(400):
        world, dice = small_world(seed, joint=0.6, broken=0.1 * (seed % 2))
        found = search(world, dice)
        assert world.culprit in found.candidates, seed
        joint = {side for jax, xla in world.joint_changes for side in (("jax", jax), ("xla", xla))}
        if not world.broken and world.culprit not in joint:
            assert found.candidates == [world.culprit], seed


@pytest.mark.parametrize("fails", [0.7, 0.5, 0.3, 0.2])
def test_with_a_flaky_test_it_answers_9_times_in_10_and_is_wrong_at_most_once_in_100(fails):
    answers = wrong = 0
    for seed in range(200):
        world, dice = small_world(seed)
        found = search(world, dice, fails=fails, finds_fix=seed % 2 == 1)
        answers += found.answer.kind == MoveKind.ANSWER
        wrong += found.answer.kind == MoveKind.ANSWER and found.candidates != [world.culprit]
    assert answers >= 180
    assert wrong <= answers / 100


def test_among_7000_candidates_a_steady_failure_takes_30_runs_and_a_rare_one_300_and_3_more_builds():
    def costs(fails):
        worlds = [make_world(random.Random(seed), 2000, 150, 5000) for seed in range(20)]
        runs = [search(world, random.Random(seed), fails=fails).runs for seed, world in enumerate(worlds)]
        return runs, statistics.fmean(len(world.builds) for world in worlds)

    (steady_runs, steady_builds), (flaky_runs, flaky_builds) = costs(1), costs(0.2)
    assert max(steady_runs) <= 30
    assert statistics.fmean(flaky_runs) <= 300
    assert flaky_builds <= steady_builds + 3


@pytest.mark.parametrize(("repeats", "runs"), [(1, 3), (2, 6), (5, 9), (30, 34)])
def test_repeats_is_the_number_of_passes_that_confirm_a_steady_failure(repeats, runs):
    """The bad end fails once or twice, the good end passes `repeats` times, and the culprit fails once or twice."""
    assert search(World([0] * 3, ("jax", 1)), random.Random(0), repeats=repeats).runs == runs


@pytest.mark.parametrize(("repeats", "tries"), [(None, 20), (3, 3), (50, 50)])
def test_a_bad_end_that_never_fails_is_tried_20_times_or_as_often_as_asked(repeats, tries):
    found = search(World([0] * 3, ("jax", 1)), random.Random(0), fails=0, repeats=repeats)
    assert found.answer.kind == MoveKind.WRONG_END
    assert found.runs == tries


def test_it_takes_about_log2_builds_and_fewer_where_commits_compile_nothing():
    def builds(python_only):
        worlds = [make_world(random.Random(seed), 400, 30, 600, python_only=python_only) for seed in range(40)]
        crosses = [search(world, random.Random(0)).cross_checks for world in worlds]
        return statistics.fmean(len(world.builds) - 2 - count for world, count in zip(worlds, crosses, strict=True))

    assert builds(0.8) + 0.5 < builds(0) < math.log2(1000) + 2


def first_choice(stored):
    world, new = World([0] * 101, ("jax", 1), builds={(commit, 0) for commit in stored}), Point(Rev("100"))
    move = Search(
        OLD_END, new, world, Outcomes({OLD_END: [Verdict.GOOD], new: [Verdict.BAD] * 6}, new, OLD_END)
    ).next_move()
    return int(move.point.jax.commit)


def test_a_stored_build_is_preferred_only_near_the_middle():
    assert [first_choice(stored) for stored in ([], [3], [3, 30], [30, 58])] == [50, 50, 30, 58]


@pytest.mark.parametrize(
    ("bad_end", "good_end", "blamed"),
    [
        ([Verdict.GOOD] * 20, [], "9"),
        ([Verdict.SKIP], [], "9"),
        ([Verdict.BAD] * 6, [Verdict.BAD] * 2, "0"),
        ([Verdict.BAD] * 6, [Verdict.SKIP], "0"),
    ],
)
def test_an_end_that_is_not_as_said_stops_it(bad_end, good_end, blamed):
    new = Point(Rev("9"))
    evidence = Outcomes({new: bad_end, OLD_END: good_end}, new, OLD_END)
    move = Search(OLD_END, new, World([0] * 10, ("jax", 1)), evidence).next_move()
    assert move.kind == MoveKind.WRONG_END
    assert move.point.jax.commit == blamed


def test_one_failure_that_never_comes_back_convicts_nothing():
    new, point = Point(Rev("9")), Point(Rev("5"))
    sides = [
        Outcomes({new: [Verdict.BAD] * 6, point: runs}, new, OLD_END).side(point, thorough=True)
        for runs in ([Verdict.BAD], [Verdict.BAD, Verdict.BAD], [Verdict.BAD, *[Verdict.GOOD] * 12])
    ]
    assert sides == [Side.UNSURE, Side.NEW, Side.OLD]


def measured_search(seed, change, noise):
    world, dice = small_world(seed)
    new, values = Point(Rev(str(len(world.pins) - 1))), defaultdict(list)
    while (move := Search(OLD_END, new, world, Numbers(dict(values), OLD_END, new)).next_move()).kind == MoveKind.TRY:
        values[move.point].append(dice.gauss(1 + change * world.is_changed(*world.pair(move.point)), noise))
    return world, move


@pytest.mark.parametrize("change", [0.1, -0.1])
def test_a_noisy_number_is_measured_until_its_side_is_clear(change):
    right = 0
    for seed in range(100):
        world, move = measured_search(seed, change, 0.02)
        found = [(each.source, int(each.commit)) for each in move.candidates]
        assert world.culprit in found, seed
        right += found == [world.culprit]
    assert right >= 95


def test_ends_that_measure_alike_are_no_ground_for_an_answer():
    assert {measured_search(seed, 0, 0.02)[1].kind for seed in range(30)} == {MoveKind.WRONG_END}
