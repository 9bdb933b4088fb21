"""The search through JAX and XLA, as a pure function of the histories and the evidence so far.

It looks for where the old behaviour ends and the new begins, so finding a fix is the same search as finding a fault.
It keeps no state: resuming a bisection, or taking a verdict back, is just asking it again. Each time it goes through
these phases, and stops at the first run that it lacks:

1. Check that both ends behave as the user said.
2. Halve JAX's history, each commit with the XLA that it pins.
3. If the pin differs between the two bounds, cross-check: build one bound's JAX with the other's XLA.
4. Halve the history of whichever is to blame, while the other is held still.
5. Repeat the two points next to the answer until they are certain.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from workbench.features.bisect.evidence import Evidence, Side
from workbench.features.bisect.line import Stop, answer_between, narrow, without_weights
from workbench.features.bisect.moves import Move, MoveKind, Purpose
from workbench.features.bisect.points import Bounds, Node, Point, Rev


class Histories(Protocol):
    def jax_line(self, old: Rev, new: Rev) -> Sequence[Node]:
        """Return the way from `old` to `new` in JAX, with both of them."""

    def xla_line(self, old: Rev, new: Rev) -> Sequence[Node]:
        """Return the way from `old` to `new` in XLA, with both of them."""

    def pin(self, jax: Rev) -> Rev | None:
        """Return the XLA that a JAX commit pins, if that can be read."""

    def is_built(self, point: Point) -> bool:
        """Return whether the point's compiled wheels are likely to be stored."""


@dataclass
class Search:
    """`evidence` may be replaced between two moves, and the rest may not."""

    old: Point
    new: Point
    histories: Histories
    evidence: Evidence
    # Whether to look for the culprit among the XLA commits that a move of the pin brings in.
    enters_pins: bool = True

    def next_move(self) -> Move:
        if move := self._check_ends():
            return move
        move = self._search()
        if move.kind == MoveKind.ANSWER:
            for bound in move.bounds:
                if self.evidence.side(bound, thorough=True) == Side.UNSURE:
                    return move.trying(bound, Purpose.CONFIRM)
        return move

    def _check_ends(self) -> Move | None:
        """Return a move for the first end that is not yet known to behave as the user said."""
        for end in self.evidence.ends():
            if end.found == end.expected:
                continue
            whole_line = answer_between(self._stops, 0, len(self._stops) - 1, Bounds(self.old, self.new))
            if end.found.needs_a_run:
                return whole_line.trying(end.point, Purpose.END)
            return whole_line.at_wrong_end(end.point, end.found)
        return None

    @cached_property
    def _stops(self) -> list[Stop]:
        """The line between the ends: JAX's, or XLA's when both ends have the same JAX."""
        if self.old.jax == self.new.jax:
            return self._xla_stops(self.old, self.new)
        nodes = self.histories.jax_line(self.old.jax, self.new.jax)
        held_xla = self.old.xla if self.old.xla == self.new.xla else None
        stops = [Stop((Point(node.rev, held_xla),), node) for node in nodes]
        # An end with an XLA of its own is one more stop, beside the same JAX with its pin.
        if self.old.xla != held_xla:
            stops.insert(0, Stop((self.old,), nodes[0]))
        if self.new.xla != held_xla:
            stops.append(Stop((self.new,), Node(self.new.jax, None)))
        return stops

    def _search(self) -> Move:
        if self.old.jax == self.new.jax or not self.enters_pins:
            return self._narrow(self._stops)
        move = self._search_both(skips_broken_pins=True)
        suspects_both = len({change.source for change in move.candidates}) > 1
        if move.kind == MoveKind.ANSWER and suspects_both:
            # The commits that were skipped untried may yet narrow the answer.
            return self._search_both(skips_broken_pins=False)
        return move

    def _search_both(self, *, skips_broken_pins: bool) -> Move:
        """Halve JAX's line with its pins, and then find out whether JAX or XLA is to blame for what remains."""
        move = self._narrow(self._stops, skips_broken_pins=skips_broken_pins)
        if move.kind == MoveKind.TRY:
            return move
        nodes = self.histories.jax_line(self.old.jax, self.new.jax)
        revs = [node.rev for node in nodes]
        first = revs.index(move.bounds.old.jax)
        last = revs.index(move.bounds.new.jax)
        return self._blame_jax_or_xla(move, nodes[first : last + 1])

    def _blame_jax_or_xla(self, answer: Move, jax_nodes: Sequence[Node]) -> Move:
        """Narrow an answer by moving JAX and XLA one at a time. `jax_nodes` lead from its old bound to its new one."""
        old, new = answer.bounds
        old_xla = self._xla_of(old)
        new_xla = self._xla_of(new)
        if old_xla is None or new_xla is None:
            return answer
        if old.jax == new.jax or old_xla.has_same_code(new_xla):
            return self._narrow_one_repository(old, new, jax_nodes)
        for cross in (self._point(old.jax, new_xla), self._point(new.jax, old_xla)):
            side = self.evidence.side(cross)
            if side.needs_a_run:
                return answer.trying(cross, Purpose.CROSS_CHECK)
            if side == Side.OLD:
                return self._narrow_one_repository(cross, new, jax_nodes)
            if side == Side.NEW:
                return self._narrow_one_repository(old, cross, jax_nodes)
        return self._narrow_across_interface_change(answer.bounds, jax_nodes)

    def _narrow_one_repository(self, old: Point, new: Point, jax_nodes: Sequence[Node]) -> Move:
        """Halve the line between two points that differ only in XLA, or only in JAX."""
        if old.jax == new.jax:
            return self._narrow(self._xla_stops(old, new))
        held_xla = self._xla_of(old)
        between = [Stop((self._point(node.rev, held_xla),), node) for node in jax_nodes[1:-1]]
        stops = [Stop((old,), jax_nodes[0]), *between, Stop((new,), jax_nodes[-1])]
        return self._narrow(without_weights(stops))

    def _narrow_across_interface_change(self, bounds: Bounds, jax_nodes: Sequence[Node]) -> Move:
        """Halve XLA's line where neither cross-check builds, with whichever JAX each XLA commit takes."""
        move = self._narrow(self._xla_stops(bounds.old, bounds.new))
        is_answer = move.kind == MoveKind.ANSWER
        if is_answer and move.bounds.old.jax == move.bounds.new.jax:
            return move
        # JAX differs between the bounds too, so its commits are still suspects.
        move = move.also_suspecting([node.change for node in jax_nodes[1:] if node.change])
        if is_answer and move.bounds != bounds:
            return self._blame_jax_or_xla(move, jax_nodes)
        return move

    def _narrow(self, stops: Sequence[Stop], *, skips_broken_pins: bool = False) -> Move:
        if not self.enters_pins:
            stops = without_weights(stops)
        return narrow(stops, self.evidence, self.histories.is_built, skips_broken_pins=skips_broken_pins)

    def _xla_stops(self, old: Point, new: Point) -> list[Stop]:
        """Return XLA's line between two points. Each commit may be built with the JAX of either."""
        old_xla = self._xla_of(old)
        new_xla = self._xla_of(new)
        assert old_xla and new_xla
        nodes = self.histories.xla_line(old_xla, new_xla)
        jaxes = [old.jax] if old.jax == new.jax else [old.jax, new.jax]
        between = [Stop(tuple(self._point(jax, node.rev) for jax in jaxes), node) for node in nodes[1:-1]]
        return [Stop((old,), nodes[0]), *between, Stop((new,), nodes[-1])]

    def _xla_of(self, point: Point) -> Rev | None:
        return point.xla or self.histories.pin(point.jax)

    def _point(self, jax: Rev, xla: Rev | None) -> Point:
        """Return the pair as a point, without `xla` if that is the pin, so that one pair is always the same point."""
        if xla and xla.has_same_code(self.histories.pin(jax)):
            return Point(jax)
        return Point(jax, xla)
