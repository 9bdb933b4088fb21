"""Random histories of JAX and XLA with one known culprit, and our search on them. The tests use these too."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from workbench.features.bisect.evidence import Verdict
from workbench.features.bisect.moves import Move, MoveKind, Purpose
from workbench.features.bisect.outcomes import Outcomes
from workbench.features.bisect.points import Change, Node, Point, Rev
from workbench.features.bisect.search import Search


@dataclass
class World:
    """Commits are numbered from 0, the old end. `pins` has the XLA commit of each JAX commit."""

    pins: list[int]
    culprit: tuple[str, int]
    broken: set[tuple[str, int]] = field(default_factory=set)
    # Each is a JAX commit and an XLA commit that changed an interface together: neither builds without the other.
    joint_changes: list[tuple[int, int]] = field(default_factory=list)
    # By JAX commit, the oldest one with the same compiled inputs.
    inputs: dict[int, int] = field(default_factory=dict)
    builds: set[tuple[int, int]] = field(default_factory=set)
    _lines: dict[tuple[str, Rev, Rev], list[Node]] = field(default_factory=dict)

    @property
    def candidates(self) -> int:
        return len(self.pins) - 1 + self.pins[-1]

    def is_changed(self, jax: int, xla: int) -> bool | None:
        """Build a pair, and return whether it has the culprit. Return None when it does not build."""
        self.builds.add((self.inputs.get(jax, jax), xla))
        if ("jax", jax) in self.broken or ("xla", xla) in self.broken:
            return None
        if any((jax >= in_jax) != (xla >= in_xla) for in_jax, in_xla in self.joint_changes):
            return None
        source, culprit = self.culprit
        commit = jax if source == "jax" else xla
        return commit >= culprit

    def pair(self, point: Point) -> tuple[int, int]:
        jax = int(point.jax.commit)
        return jax, int(point.xla.commit) if point.xla else self.pins[jax]

    def jax_line(self, old: Rev, new: Rev) -> Sequence[Node]:
        return self._line("jax", old, new)

    def xla_line(self, old: Rev, new: Rev) -> Sequence[Node]:
        return self._line("xla", old, new)

    def _line(self, source: str, old: Rev, new: Rev) -> list[Node]:
        if (source, old, new) not in self._lines:
            numbers = range(int(old.commit), int(new.commit) + 1)
            self._lines[source, old, new] = [self._node(source, number) for number in numbers]
        return self._lines[source, old, new]

    def _node(self, source: str, number: int) -> Node:
        weight = 1
        if source == "jax":
            # A JAX commit also stands for the XLA commits that it moves the pin over.
            weight += self.pins[number] - self.pins[max(number - 1, 0)]
        return Node(Rev(str(number)), Change(source, str(number)), weight)

    def pin(self, jax: Rev) -> Rev:
        return Rev(str(self.pins[int(jax.commit)]))

    def is_built(self, point: Point) -> bool:
        jax, xla = self.pair(point)
        return (self.inputs.get(jax, jax), xla) in self.builds


def make_world(
    dice: random.Random, jax: int, moves: int, xla: int, *, broken: float = 0, joint: float = 0, python_only: float = 0
) -> World:
    """Return histories with these numbers of commits and of moves of the pin.

    `broken` is the share of commits that do not build, in runs of one to five. `joint` is the share of moves that
    change an interface, and `python_only` the share of JAX's commits that compile nothing.
    """
    movers = sorted(dice.sample(range(1, jax + 1), moves))
    targets = dict(zip(movers, [*sorted(dice.sample(range(1, xla), moves - 1)), xla], strict=True))
    number = dice.randint(1, jax + xla)
    culprit = ("jax", number) if number <= jax else ("xla", number - jax)
    world = World([0], culprit)
    for commit in range(1, jax + 1):
        world.pins.append(targets.get(commit, world.pins[-1]))
        if commit in targets and dice.random() < joint:
            world.joint_changes.append((commit, dice.randint(world.pins[-2] + 1, world.pins[-1])))
        elif commit not in targets and dice.random() < python_only:
            world.inputs[commit] = world.inputs.get(commit - 1, commit - 1)
    for source, count in (("jax", jax), ("xla", xla)):
        for start in range(1, count):
            if dice.random() < broken / 3:
                end = min(start + dice.randint(1, 5), count)
                world.broken |= {(source, commit) for commit in range(start, end)}
    return world


@dataclass
class Searched:
    answer: Move
    runs: int
    cross_checks: int

    @property
    def candidates(self) -> list[tuple[str, int]]:
        return [(change.source, int(change.commit)) for change in self.answer.candidates]


def search(
    world: World, dice: random.Random, *, fails: float = 1, finds_fix: bool = False, repeats: int | None = None
) -> Searched:
    """Run a whole search. `fails` is how often the test fails where it should."""
    old = Point(Rev("0"))
    new = Point(Rev(str(len(world.pins) - 1)))
    failing, passing = (old, new) if finds_fix else (new, old)
    runs: dict[Point, list[Verdict]] = defaultdict(list)
    cross_checks: set[Point] = set()
    searcher = Search(old, new, world, Outcomes(runs, failing, passing))
    known = None
    while True:
        evidence = Outcomes(runs, failing, passing, finds_fix=finds_fix, repeats=repeats)
        searcher.evidence = evidence
        # This is all that a move depends on, and most repeats leave it as it was.
        sides = evidence.ends(), [(evidence.side(point), evidence.side(point, thorough=True)) for point in runs]
        if sides != known:
            move = searcher.next_move()
            known = sides
        if move.kind != MoveKind.TRY or move.point is None:
            return Searched(move, sum(map(len, runs.values())), len(cross_checks))
        if move.purpose == Purpose.CROSS_CHECK:
            cross_checks.add(move.point)
        is_changed = world.is_changed(*world.pair(move.point))
        is_failing = is_changed != finds_fix and dice.random() < fails
        if is_changed is None:
            runs[move.point].append(Verdict.SKIP)
        else:
            runs[move.point].append(Verdict.BAD if is_failing else Verdict.GOOD)
