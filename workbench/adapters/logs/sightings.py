"""One pass over a log: for each process, the lines that rules know, and the exception that it ended with."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from workbench.adapters.logs.lines import LogLine
from workbench.adapters.logs.logfile import LogFile, sieve
from workbench.adapters.logs.rows import Excerpts, Row
from workbench.adapters.logs.rules import ORDER, Rule, Weight, rule_book
from workbench.adapters.logs.scanning import Hit, Scanner

# In characters. A longer line is tried in overlapping pieces of this length.
_LONGEST_MATCH = 4000
_MOST_PIECES = 3
_LINES_LOOKED_BACK = 60
_MOST_RANKS = 4096
_MOST_TRACEBACKS_READ = 16
# Compilers, Python, pytest and our own console quote source and commands, which may hold any words.
_QUOTED = re.compile(r""" *\d+ \| |\$ |>? +(?:raise|assert|return) | +File "| +f?(["']).*\1[,)]*$""")
_TRACEBACK = "Traceback (most recent call last)"
_CHAINED = ("During handling of the above exception", "The above exception was the direct cause")
# Python prints the traceback that follows one of these, and goes on.
_IGNORED = ("Exception ignored ", "--- Logging error ---", "Error in atexit.")
_EXCEPTION = re.compile(r"(?:\w+\.)*(?:[A-Z]\w*)?(?:Error|Exception|StackTrace)(?:\(\w+\))?(?:: |:?$)(?<!^Error: )")
_EXCEPTION_WORDS = ("Error:", "Error(", "Exception:")
# Any class's name, which only its place at the end of a traceback shows to be an exception.
_ANY_EXCEPTION = re.compile(r"(?:\w+\.)*[A-Z]\w*[a-z]\w*(?::|$)")
# These say only that another program failed, and that program has said why.
_PASSED_ON = re.compile(r"CalledProcessError|ChildFailedError|Command failed with return code|ProcessExitedException")


@dataclass
class Sighting:
    """A telling line. Without a `rule` it is an exception that none knows."""

    rule: Rule | None
    row: Row
    line: LogLine
    weight: Weight
    # The process that it is about.
    rank: str
    match: re.Match[str] | None = None
    # The process made a training step afterwards, so it did not die of this.
    went_on: bool = False

    @property
    def rule_id(self) -> str:
        return self.rule.id if self.rule else ""

    @property
    def is_known(self) -> bool:
        return self.rule is not None and self.rule.weight != Weight.UNKNOWN


@dataclass
class _Process:
    # By rule, the first line that matched it.
    known: dict[str, Sighting] = field(default_factory=dict)
    last_exception: Sighting | None = None
    # What was sighted in the exception that is being printed, which may yet turn out to be handled.
    in_exception: list[Sighting] | None = None
    # The start of a traceback whose exception has not been seen.
    open_traceback: Row | None = None
    ignores_next_traceback: bool = False
    is_ignoring: bool = False
    ignored_last_exception: bool = False


def find_sightings(log: LogFile, start: int, excerpts: Excerpts) -> list[Sighting]:
    reader = _Reader(excerpts)
    structure = [sieve(word.encode()) for word in (_TRACEBACK, *_CHAINED, *_IGNORED, *_EXCEPTION_WORDS)]
    words = tuple(sorted({*structure, *rule_book().by_word}))
    scanner = Scanner(log, words, read_all_from=excerpts.end_offset)
    for hit in scanner.hits(start):
        if not reader.take(hit):
            scanner.dismiss(hit)
    return reader.finish()


class _Reader:
    def __init__(self, excerpts: Excerpts) -> None:
        self._excerpts = excerpts
        self._processes: defaultdict[str, _Process] = defaultdict(_Process)

    def _process(self, rank: str) -> _Process:
        # So many are not ranks at all, but perhaps a listing's line numbers.
        has_room = rank in self._processes or len(self._processes) < _MOST_RANKS
        return self._processes[rank if has_room else ""]

    def take(self, hit: Hit) -> bool:
        """Take in a row, and return whether it meant anything."""
        line = hit.row.read()
        if _QUOTED.match(line.text):
            return False
        process = self._process(line.rank)
        if _follow_traceback(process, hit.row, line):
            return True
        is_exception = _is_exception(process, line)
        if is_exception and not _begin_exception(process):
            return True
        matches = self._matching_rules(hit, line._replace(is_notice=False) if is_exception else line)
        if is_exception and not _PASSED_ON.search(line.message[:_LONGEST_MATCH]):
            matches = [(rule, match) for rule, match in matches if rule.weight != Weight.UNKNOWN]
            if not matches:
                process.last_exception = self._sighting(None, hit.row, line, None)
                process.in_exception = [process.last_exception]
        for rule, match in matches:
            self._keep(rule, self._sighting(rule, hit.row, line, match))
        return is_exception or bool(matches)

    def _matching_rules(self, hit: Hit, line: LogLine) -> list[tuple[Rule, re.Match[str]]]:
        matches: list[tuple[Rule, re.Match[str]]] = []
        book = rule_book()
        indexes = {index for word in hit.words for index in book.by_word.get(word, ())}
        candidates = [book.rules[index] for index in sorted(indexes)]
        for rule in sorted(candidates, key=lambda rule: rule.is_fallback):
            if (rule.is_fallback and matches) or (line.is_notice and not rule.in_notices):
                continue
            match = _search(rule, line.text)
            if match and self._fits_its_place(rule, hit.row, line.rank):
                matches.append((rule, match))
        return matches

    def _fits_its_place(self, rule: Rule, row: Row, rank: str) -> bool:
        if rule.unless_later and not self._excerpts.is_last_word(row, rule.unless_later):
            return False
        if not (rule.after or rule.unless_after):
            return True
        earlier = "\n".join(line.text for line in islice(self._excerpts.before(row, rank), _LINES_LOOKED_BACK))
        if rule.unless_after and re.search(rule.unless_after, earlier):
            return False
        return bool(re.search(rule.after, earlier))

    def _sighting(self, rule: Rule | None, row: Row, line: LogLine, match: re.Match[str] | None) -> Sighting:
        rank = (match and match.groupdict().get("rank")) or line.rank
        went_on = row.offset < self._excerpts.last_steps.get(rank, 0)
        # Thousands may be kept, and a row may be very long.
        kept = line._replace(text=line.text[:_LONGEST_MATCH], message=line.message[:_LONGEST_MATCH])
        return Sighting(rule, row, kept, rule.weight if rule else Weight.EXCEPTION, rank, match, went_on)

    def _keep(self, rule: Rule, sighting: Sighting) -> None:
        process = self._process(sighting.rank)
        first = process.known.get(rule.id)
        if first and first.weight != Weight.HANDLED:
            first.went_on = sighting.went_on
            return
        process.known[rule.id] = sighting
        if process.in_exception is not None:
            process.in_exception.append(sighting)

    def finish(self) -> list[Sighting]:
        unfinished = [(rank, process) for rank, process in self._processes.items() if process.open_traceback]
        for rank, process in unfinished[:_MOST_TRACEBACKS_READ]:
            self._read_to_exception(rank, process)
        sightings: list[Sighting] = []
        for process in self._processes.values():
            sightings += process.known.values()
            if process.last_exception:
                sightings.append(process.last_exception)
        return sightings

    def _read_to_exception(self, rank: str, process: _Process) -> None:
        """Find an exception that no word gave away, such as StopIteration. It follows the indented frames."""
        assert process.open_traceback is not None
        follows_frame = False
        for row, line in self._excerpts.after(process.open_traceback, rank):
            if follows_frame and _ANY_EXCEPTION.match(line.text):
                if all(known.row.offset != row.offset for known in process.known.values()):
                    process.last_exception = self._sighting(None, row, line, None)
                return
            follows_frame = line.text[0].isspace()


def _follow_traceback(process: _Process, row: Row, line: LogLine) -> bool:
    """Note what the line says about how Python's tracebacks belong together, and return whether it says anything."""
    if line.message.endswith(f"{_TRACEBACK}:"):
        process.is_ignoring = process.ignores_next_traceback
        process.ignores_next_traceback = False
        process.open_traceback = None if process.is_ignoring else row
        process.in_exception = None
    elif line.message.startswith(_CHAINED):
        for sighting in process.in_exception or ():
            sighting.weight = max(sighting.weight, Weight.HANDLED, key=ORDER.__getitem__)
        process.in_exception = None
        process.ignores_next_traceback = process.ignored_last_exception
    elif line.message.startswith(_IGNORED):
        process.ignores_next_traceback = True
    else:
        return False
    return True


def _is_exception(process: _Process, line: LogLine) -> bool:
    if process.open_traceback is None:
        return bool(_EXCEPTION.match(line.text.lstrip()))
    # A script that relays another program's traceback puts its own logger's header before each line.
    has_module = "." in line.message.partition(":")[0]
    return bool(_EXCEPTION.match(line.message) or (has_module and _ANY_EXCEPTION.match(line.message)))


def _begin_exception(process: _Process) -> bool:
    """Note that an exception's own line has come, and return whether it counts."""
    process.ignored_last_exception = process.is_ignoring
    process.is_ignoring = False
    process.open_traceback = None
    process.in_exception = []
    return not process.ignored_last_exception


def _search(rule: Rule, text: str) -> re.Match[str] | None:
    for piece in _pieces(rule, text):
        if match := re.search(rule.pattern, piece):
            return match
    return None


def _pieces(rule: Rule, text: str) -> Iterator[str]:
    """Yield the text, or of a very long one the first few pieces that hold one of the rule's words."""
    if len(text) <= _LONGEST_MATCH:
        yield text
        return
    words = [sieve(word.encode()) for word in rule.words]
    pieces = (text[start : start + _LONGEST_MATCH] for start in range(0, len(text), _LONGEST_MATCH // 2))
    telling = (piece for piece in pieces if any(word in sieve(piece.encode()) for word in words))
    yield from islice(telling, _MOST_PIECES)
