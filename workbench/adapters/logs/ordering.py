"""Which of a log's telling lines comes first, and which only repeat another."""

from collections import defaultdict

from workbench.adapters.logs.logfile import sieve
from workbench.adapters.logs.rules import ORDER, Weight
from workbench.adapters.logs.sightings import Sighting

# The line in which a run names the rank that failed first. It knows how each rank ended, which no log shows.
_NAMED_RANK = "rank-failed-first"


def likeliest_first(sightings: list[Sighting]) -> list[list[Sighting]]:
    """Return one group for each kind of failure, likeliest first. It has a sighting from each rank that showed it."""
    explained = {name for sighting in sightings if sighting.rule for name in sighting.rule.explains}
    sightings = [sighting for sighting in sightings if sighting.rule_id not in explained]
    _lighten_explained_deaths(sightings)
    named = {sighting.rank for sighting in sightings if sighting.rule_id == _NAMED_RANK}
    own = [sighting for sighting in sightings if _is_own_failure(sighting, named)]
    others = [sighting for sighting in sightings if not _is_own_failure(sighting, named)]
    turns = _turns_of_ranks(own, named)
    own.sort(key=lambda sighting: (sighting.went_on, turns[sighting.rank], _place(sighting)))
    others.sort(key=_place)

    groups: defaultdict[str | bytes, list[Sighting]] = defaultdict(list)
    for sighting in own + others:
        groups[sighting.rule_id or sieve(sighting.line.message.encode())].append(sighting)
    return _without_idle_unknowns(list(groups.values()))


def _place(sighting: Sighting) -> tuple[int, int]:
    """Order by weight, and then by line. Of a process's exceptions, though, it died of the last."""
    direction = -1 if sighting.weight == Weight.EXCEPTION else 1
    return ORDER[sighting.weight], direction * sighting.row.offset


def _lighten_explained_deaths(sightings: list[Sighting]) -> None:
    """A process that has lost its peers, and then crashes or is killed, died of the loss."""
    troubled = set()
    for sighting in sorted(sightings, key=lambda each: each.row.offset):
        if sighting.weight in (Weight.VAGUE, Weight.CONSEQUENCE):
            troubled.add(sighting.rank)
        elif sighting.weight == Weight.DEATH and sighting.rank in troubled:
            sighting.weight = Weight.CONSEQUENCE


def _is_own_failure(sighting: Sighting, named: set[str]) -> bool:
    """Return whether the process itself failed here, and was not merely let down by another."""
    lightest = Weight.CONSEQUENCE if sighting.rank in named else Weight.DEATH
    return ORDER[sighting.weight] <= ORDER[lightest]


def _turns_of_ranks(failures: list[Sighting], named: set[str]) -> dict[str, int]:
    """Return the order in which the ranks failed."""
    firsts: dict[str, Sighting] = {}
    for sighting in sorted(failures, key=lambda each: (each.went_on, each.row.offset)):
        firsts.setdefault(sighting.rank, sighting)
    ranks = list(firsts)
    # Each rank's output is buffered by itself, so clocks tell more than the log's order does.
    if all(first.line.time for first in firsts.values()):
        ranks.sort(key=lambda rank: firsts[rank].line.time)
    ranks.sort(key=lambda rank: rank not in named)
    return {rank: turn for turn, rank in enumerate(ranks)}


def _without_idle_unknowns(groups: list[list[Sighting]]) -> list[list[Sighting]]:
    """Of what no rule knows, keep the likeliest exception, and anything else only if nothing says more."""
    kept = groups[:1]
    for group in groups[1:]:
        is_first_unknown = all(earlier[0].is_known for earlier in kept)
        if group[0].is_known or (is_first_unknown and group[0].weight == Weight.EXCEPTION):
            kept.append(group)
    return kept
