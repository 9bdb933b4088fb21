"""Counts a bisection's builds, runs and wrong answers on histories of upstream's size."""

import argparse
import math
import random
import statistics
import sys
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, field

from benchmarks.made_up_histories import World, make_world, search
from workbench.features.bisect.moves import MoveKind

JAX_COMMITS = 2000
MOVES = 150
XLA_COMMITS = 5000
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
LEAST_ANSWERED = 0.9
MOST_WRONG = 0.01
MOST_EXTRA_BUILDS = 3
Candidates = list[tuple[str, int]]


def halve(low: int, high: int, is_changed: Callable[[int], bool | None]) -> tuple[int, int]:
    """Bisect, and return the last bounds. Each try is the middle commit, or the nearest that was not skipped."""
    skipped: set[int] = set()
    while left := [commit for commit in range(low + 1, high) if commit not in skipped]:
        commit = min(left, key=lambda other: abs(2 * other - low - high))
        changed = is_changed(commit)
        if changed is None:
            skipped.add(commit)
        elif changed:
            high = commit
        else:
            low = commit
    return low, high


def _named(source: str, bounds: tuple[int, int]) -> Candidates:
    return [(source, commit) for commit in range(bounds[0] + 1, bounds[1] + 1)]


def git_bisect_twice(world: World) -> Candidates:
    """Search JAX with its pins. If that ends at a move of the pin, search XLA in it, with the JAX before the move."""
    pins = world.pins
    low, high = halve(0, len(pins) - 1, lambda jax: world.is_changed(jax, pins[jax]))
    in_jax = _named("jax", (low, high))
    if pins[low] == pins[high]:
        return in_jax
    changed = world.is_changed(low, pins[high])
    if changed is False:
        return in_jax
    in_xla = _named("xla", halve(pins[low], pins[high], lambda xla: world.is_changed(low, xla)))
    return in_xla if changed else in_xla + in_jax


def pair_by_date(world: World) -> Candidates:
    """Search XLA, each commit with the oldest JAX that is not older. Then search JAX, if a cross-check blames it."""
    pins = world.pins
    moves = [0, *(jax for jax in range(1, len(pins)) if pins[jax] != pins[jax - 1])]

    def partner(xla: int) -> int:
        """Return the JAX of the same age. A move takes XLA's newest commit, and commits are evenly spread in time."""
        if xla == 0:
            return 0
        if xla == pins[-1]:
            return len(pins) - 1
        index = bisect_left(moves, xla, key=pins.__getitem__)
        start = moves[index - 1]
        end = moves[index]
        return start + math.ceil((end - start) * (xla - pins[start]) / (pins[end] - pins[start]))

    low, high = halve(0, pins[-1], lambda xla: world.is_changed(partner(xla), xla))
    in_xla = _named("xla", (low, high))
    changed = world.is_changed(partner(high), low)
    if changed is None:
        return in_xla + _named("jax", (partner(low), partner(high)))
    if changed:
        return _named("jax", halve(partner(low), partner(high), lambda jax: world.is_changed(jax, low)))
    return in_xla


@dataclass
class Tally:
    """The builds and the exact answers of one way to search."""

    builds: list[int] = field(default_factory=list)
    exact: int = 0

    def add(self, world: World, candidates: Candidates) -> None:
        self.builds.append(len(world.builds))
        if candidates == [world.culprit]:
            self.exact += 1

    def __str__(self) -> str:
        return f"{statistics.fmean(self.builds):.1f}, {self.exact / len(self.builds):.0%} exact"


def _start_over(world: World) -> None:
    """Empty the store of builds and check both ends, as our search does too."""
    world.builds = set()
    for end in (0, len(world.pins) - 1):
        world.is_changed(end, world.pins[end])


def count_builds() -> bool:
    """Print the builds of our search beside those of two others, and return whether the target holds."""
    bound = math.log2(JAX_COMMITS + XLA_COMMITS) + ALLOWANCE
    alone = f"Ours, search alone (at most {bound:.1f})"
    print(f"| Histories | {alone} | Holds | Ours | `git bisect` twice | Pairing by date |")
    print("|---" * 6 + "|")
    all_hold = True
    for title, shares in CASES.items():
        ours = Tally()
        others = {git_bisect_twice: Tally(), pair_by_date: Tally()}
        builds_of_search_alone = []
        for seed in range(ROUNDS):
            dice = random.Random(seed)
            world = make_world(dice, JAX_COMMITS, MOVES, XLA_COMMITS, **shares)
            found = search(world, dice)
            ours.add(world, found.candidates)
            builds_of_search_alone.append(len(world.builds) - 2 - found.cross_checks)
            for other_search, tally in others.items():
                _start_over(world)
                tally.add(world, other_search(world))
        mean = statistics.fmean(builds_of_search_alone)
        holds = mean <= bound
        all_hold &= holds
        cells = [title, f"{mean:.1f}", "yes" if holds else "NO", ours, *others.values()]
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
    return all_hold


@dataclass
class FlakyTally:
    runs: list[int] = field(default_factory=list)
    builds: list[int] = field(default_factory=list)
    answers: int = 0
    wrong: int = 0


def _search_flaky_histories(rate: float) -> FlakyTally:
    tally = FlakyTally()
    for seed in range(FLAKY_ROUNDS):
        dice = random.Random(seed)
        world = make_world(dice, JAX_COMMITS, MOVES, XLA_COMMITS)
        found = search(world, dice, fails=rate)
        tally.runs.append(found.runs)
        tally.builds.append(len(world.builds))
        if found.answer.kind == MoveKind.ANSWER:
            tally.answers += 1
            if found.candidates != [world.culprit]:
                tally.wrong += 1
    return tally


def count_flaky_searches() -> bool:
    """Print what a flaky test costs and how often it misleads, and return whether the targets hold."""
    print(
        f"| The test fails | Answers (at least {LEAST_ANSWERED:.0%}) | Wrong (at most {MOST_WRONG:.0%}) "
        f"| Runs: mean, 9 in 10, most | Target | More builds (at most {MOST_EXTRA_BUILDS}) | Holds |"
    )
    print("|---" * 7 + "|")
    all_hold = True
    steady_builds = 0.0
    for rate, most_runs in MOST_RUNS.items():
        tally = _search_flaky_histories(rate)
        is_steady = rate == 1
        if is_steady:
            steady_builds = statistics.fmean(tally.builds)
        extra_builds = statistics.fmean(tally.builds) - steady_builds
        mean_runs = statistics.fmean(tally.runs)
        judged_runs = max(tally.runs) if is_steady else mean_runs
        holds = (
            tally.answers >= LEAST_ANSWERED * FLAKY_ROUNDS
            and tally.wrong <= MOST_WRONG * tally.answers
            and judged_runs <= most_runs
            and extra_builds <= MOST_EXTRA_BUILDS
        )
        all_hold &= holds
        print(
            f"| {rate:.0%} of the time | {tally.answers / FLAKY_ROUNDS:.1%} "
            f"| {tally.wrong / max(tally.answers, 1):.1%} "
            f"| {mean_runs:.0f}, {statistics.quantiles(tally.runs, n=10)[-1]:.0f}, {max(tally.runs)} "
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
