"""Counts a bisection's builds, runs and wrong answers on histories of upstream's size."""

import argparse
import math
import random
import statistics
import sys
from bisect import bisect_left
from collections.abc import Callable

from benchmarks.made_up_histories import World, make_world, search

JAX_COMMITS, MOVES, XLA_COMMITS = 2000, 150, 5000
ROUNDS = 300
ALLOWANCE = 2
CASES: dict[str, dict[str, float]] = {
    "Every commit builds": {},
    "3% do not build": {"broken": 0.03},
    "… and 10% of moves change an interface": {"broken": 0.03, "joint": 0.1},
    "… and 70% of JAX's commits compile nothing": {"broken": 0.03, "joint": 0.1, "python_only": 0.7},
}
FLAKY_ROUNDS = 1000
# How often the test fails on a bad commit, and the most runs that a search may take (on average, if it is flaky).
MOST_RUNS = {1.0: 30, 0.5: 300, 0.3: 300, 0.2: 300}
LEAST_ANSWERED, MOST_WRONG, MOST_EXTRA_BUILDS = 0.9, 0.01, 3
Candidates = list[tuple[str, int]]


def halve(low: int, high: int, is_changed: Callable[[int], bool | None]) -> tuple[int, int]:
    """The middle commit, or the nearest to it that has not been skipped."""
    skipped: set[int] = set()
    while left := [commit for commit in range(low + 1, high) if commit not in skipped]:
        commit = min(left, key=lambda other: abs(2 * other - low - high))
        if (changed := is_changed(commit)) is None:
            skipped.add(commit)
        else:
            low, high = (low, commit) if changed else (commit, high)
    return low, high


def _named(source: str, bounds: tuple[int, int]) -> Candidates:
    return [(source, commit) for commit in range(bounds[0] + 1, bounds[1] + 1)]


def git_bisect_twice(world: World) -> Candidates:
    """JAX with its pins. If that ends at a move of the pin, XLA within it, against the JAX before the move."""
    pins = world.pins
    low, high = halve(0, len(pins) - 1, lambda jax: world.is_changed(jax, pins[jax]))
    if pins[low] == pins[high] or (changed := world.is_changed(low, pins[high])) is False:
        return _named("jax", (low, high))
    inside = _named("xla", halve(pins[low], pins[high], lambda xla: world.is_changed(low, xla)))
    return inside if changed else inside + _named("jax", (low, high))


def pair_by_date(world: World) -> Candidates:
    """XLA first, each commit with the oldest JAX that is not older. Then a cross-check, and JAX if that is to blame."""
    pins, moves = world.pins, [0, *(jax for jax in range(1, len(world.pins)) if world.pins[jax] != world.pins[jax - 1])]

    def partner(xla: int) -> int:
        """A move takes XLA's newest commit, and the commits between two moves are evenly spread in time."""
        if xla in (0, pins[-1]):
            return 0 if xla == 0 else len(pins) - 1
        index = bisect_left(moves, xla, key=pins.__getitem__)
        start, end = moves[index - 1], moves[index]
        return start + math.ceil((end - start) * (xla - pins[start]) / (pins[end] - pins[start]))

    low, high = halve(0, pins[-1], lambda xla: world.is_changed(partner(xla), xla))
    both = partner(low), partner(high)
    if (changed := world.is_changed(both[1], low)) is None:
        return _named("xla", (low, high)) + _named("jax", both)
    return (
        _named("jax", halve(*both, lambda jax: world.is_changed(jax, low))) if changed else _named("xla", (low, high))
    )


def count_builds() -> bool:
    """Print the builds of our search beside those of two others, and return whether the target holds."""
    bound = math.log2(JAX_COMMITS + XLA_COMMITS) + ALLOWANCE
    print(f"| Histories | Ours, search alone (at most {bound:.1f}) | Ours | `git bisect` twice | Pairing by date |")
    print("|---" * 5 + "|")
    all_hold = True
    for title, shares in CASES.items():
        builds: dict[str, list[int]] = {"ours": [], "twice": [], "date": []}
        exact, searching = dict.fromkeys(builds, 0), []
        for seed in range(ROUNDS):
            world = make_world(dice := random.Random(seed), JAX_COMMITS, MOVES, XLA_COMMITS, **shares)
            ours = search(world, dice)
            searching.append(len(world.builds) - 2 - ours.cross_checks)
            for name, way in (("ours", None), ("twice", git_bisect_twice), ("date", pair_by_date)):
                if way:
                    # The others get the store too, and check the ends too.
                    world.builds = set()
                    for end in (0, len(world.pins) - 1):
                        world.is_changed(end, world.pins[end])
                candidates = way(world) if way else ours.candidates
                builds[name].append(len(world.builds))
                exact[name] += candidates == [world.culprit]
        cells = [f"{statistics.fmean(builds[name]):.1f}, {exact[name] / ROUNDS:.0%} exact" for name in builds]
        print(f"| {title} | {statistics.fmean(searching):.1f} | {' | '.join(cells)} |", flush=True)
        # Where an interface changes, a commit may have to be built with both sides of it.
        all_hold &= statistics.fmean(searching) <= bound or "joint" in shares
    return all_hold


def count_flaky_searches() -> bool:
    """Print what a flaky test costs and how often it misleads, and return whether the targets hold."""
    print(
        f"| The test fails | Answers (at least {LEAST_ANSWERED:.0%}) | Wrong (at most {MOST_WRONG:.0%}) "
        f"| Runs: mean, 9 in 10, most | Target | More builds (at most {MOST_EXTRA_BUILDS}) | Holds |"
    )
    print("|---" * 7 + "|")
    all_hold, steady_builds = True, 0.0
    for rate, most_runs in MOST_RUNS.items():
        runs, builds, answers, wrong = [], [], 0, 0
        for seed in range(FLAKY_ROUNDS):
            world = make_world(dice := random.Random(seed), JAX_COMMITS, MOVES, XLA_COMMITS)
            found = search(world, dice, fails=rate)
            runs.append(found.runs)
            builds.append(len(world.builds))
            if found.answer.kind == "answer":
                answers += 1
                wrong += found.candidates != [world.culprit]
        if is_steady := rate == 1:
            steady_builds = statistics.fmean(builds)
        extra_builds, mean_runs = statistics.fmean(builds) - steady_builds, statistics.fmean(runs)
        holds = (
            answers >= LEAST_ANSWERED * FLAKY_ROUNDS
            and wrong <= MOST_WRONG * answers
            and (max(runs) if is_steady else mean_runs) <= most_runs
            and extra_builds <= MOST_EXTRA_BUILDS
        )
        all_hold &= holds
        print(
            f"| {rate:.0%} of the time | {answers / FLAKY_ROUNDS:.1%} | {wrong / max(answers, 1):.1%} "
            f"| {mean_runs:.0f}, {statistics.quantiles(runs, n=10)[-1]:.0f}, {max(runs)} "
            f"| {'most' if is_steady else 'mean'} {most_runs} | {extra_builds:.1f} | {'yes' if holds else 'NO'} |",
            flush=True,
        )
    return all_hold


def main() -> int:
    tables = {"builds": count_builds, "flaky": count_flaky_searches}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.bisection", description=__doc__)
    parser.add_argument("table", nargs="?", choices=tables, help="only this table")
    chosen = parser.parse_args().table
    all_hold = True
    for name in [chosen] if chosen else tables:
        all_hold &= tables[name]()
        print()
    return 0 if all_hold else 1


if __name__ == "__main__":
    sys.exit(main())
