"""Cutting an HLO module down while its fault stays. It knows nothing of XLA, and only asks its `Search`."""

from collections.abc import Callable, Iterator

from workbench.features.lab.hlo import edits
from workbench.features.lab.hlo.edits import Place
from workbench.features.lab.hlo.graph import Module
from workbench.features.lab.hlo.loops import counting_instructions
from workbench.features.lab.hlo.resizing import Axis, Groups
from workbench.features.lab.hlo.rewriting import unsharded
from workbench.features.lab.hlo.tidying import tidy
from workbench.features.lab.searching import Search

# Shorter axes are left as they are.
_LARGE = 8


def shrink_instructions(search: Search[Module]) -> None:
    """Apply every kind of edit, those that remove most first, until a whole round removes nothing."""
    if "sharding" in str(search.best) and (plain := unsharded(search.best)):
        search.take_first([tidy(plain)])
    size = None
    while size is None or len(search.best) < size:
        size = len(search.best)
        _open_up(search)
        for name in edits.open_computations(search.best):
            _end_early(search, name)
        _drop_outputs(search)
        _peel_outputs(search)
        _edit_each(search, lambda module, place: filter(None, [edits.cut(module, place)]))
        _edit_each(search, edits.skipped)


def _open_up(search: Search[Module]) -> None:
    """Bring what is in calls, loops and branches into the computation around them."""
    for opcode, branch in (("call", 0), ("while", 0), ("conditional", 0), ("conditional", 1)):

        def make(places: list[Place], branch: int = branch) -> Module | None:
            left = [place for place in places if place.is_in(search.best)]
            return edits.opened(search.best, left, branch) if left else None

        search.take_in_chunks(edits.places_that_open(search.best, opcode), make)


def _end_early(search: Search[Module], name: str) -> None:
    """Find the shortest beginning of a computation that has the fault, with what it has computed as the outputs."""
    module = search.best
    if name not in edits.open_computations(module):
        return
    computation = module.computations[name]
    counting = counting_instructions(module, computation)
    values = [value for value in edits.computed_values(computation) if value not in counting]

    def make(last: int) -> Module | None:
        live = edits.live_after(computation, values[: last + 1])
        return edits.with_outputs(module, name, live) if live else None

    search.take_least(len(values) - 1, make)


def _with_only(search: Search[Module], outputs: list[str]) -> Module:
    return edits.with_outputs(search.best, search.best.entry_name, outputs)


def _drop_outputs(search: Search[Module]) -> None:
    """One output is usually enough, and those that are needed are most often the last that were computed."""
    whole = search.best
    outputs = edits.outputs_of(whole)
    if len(outputs) < 2 or search.take_first([_with_only(search, outputs[-1:])]) is not None:
        return
    search.take_least(len(outputs) - 2, lambda more: edits.with_outputs(whole, whole.entry_name, outputs[-2 - more :]))

    def without(names: list[str]) -> Module | None:
        now = edits.outputs_of(search.best)
        left = [name for name in now if name not in names]
        return _with_only(search, left) if 0 < len(left) < len(now) else None

    search.take_in_chunks(edits.outputs_of(search.best)[1:], without)
    search.take_first(filter(None, [without(edits.outputs_of(search.best)[:1])]))


def _peel_outputs(search: Search[Module]) -> None:
    """Put in each output's place what it is computed from, for as long as the fault stays."""
    tried: set[str] = set()
    while untried := [name for name in edits.outputs_of(search.best) if name not in tried]:
        tried.add(untried[0])
        search.take_first(_with_only(search, outputs) for outputs in edits.peeled_outputs(search.best, untried[0]))


def _edit_each(search: Search[Module], edit: Callable[[Module, Place], Iterator[Module] | list[Module]]) -> None:
    """Going back from the outputs, one cut removes all that lies behind it, so few instructions are ever tried."""
    places = edits.editable_places(search.best)
    search.take_each(places, lambda place: edit(search.best, place) if place.is_in(search.best) else [])


def shrink_shapes(search: Search[Module]) -> None:
    """Make each large axis as short as the fault allows, among the powers of two."""
    for axis in Groups(search.best).shortest_axes():
        _shorten(search, axis)


def _shorten(search: Search[Module], axis: Axis) -> None:
    groups = Groups(search.best)
    size = groups.size_of(axis)
    lengths = [2**power for power in range(1, size.bit_length()) if 2**power < size]
    if size >= _LARGE:
        candidates = [module for length in lengths if (module := groups.resized(axis, length))]
        if search.take_first(candidates[:1]) is None:
            search.take_least(len(candidates) - 1, lambda index: candidates[index + 1])
