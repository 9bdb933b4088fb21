"""Counts the builds that a bisection takes on histories of upstream's size: python -m benchmarks.bisection"""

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


def main() -> int:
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
    return 0 if all_hold else 1


if __name__ == "__main__":
    sys.exit(main())
