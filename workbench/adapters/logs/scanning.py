"""Finding the few rows of a large log that hold one of many words, without reading the rest in Python."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from itertools import accumulate
from typing import Any, NamedTuple

from workbench.adapters.logs.logfile import LogFile, sieve
from workbench.adapters.logs.rows import Row

# In bytes. Below this, looking for each word in turn is quicker than loading Hyperscan.
_WORTH_COMPILING = 100_000
# How often rows that differ only in their numbers are handed out. It is enough to hear from every rank of a large job.
_MOST_REPEATS = 2048
# Rows that turn out to mean nothing are handed out this often.
_MOST_IDLE_REPEATS = 8
_MOST_SHAPES = 200_000
# After a chunk with so many hits, it is quicker to take the repeats out of the next one before searching it.
_FLOOD = 200

# A word's end in the text, and the word.
_Found = tuple[int, bytes]


class Hit(NamedTuple):
    row: Row
    # The sieved words that it holds.
    words: set[bytes]
    # The same for rows that differ only in numbers, colour and case.
    shape: int


class Scanner:
    """`words` have been through `sieve`, as the log will be. From the byte `read_all_from` on, no repeat is skipped."""

    def __init__(self, log: LogFile, words: tuple[bytes, ...], read_all_from: int) -> None:
        self._log = log
        self._words = words
        self._read_all_from = read_all_from
        self._repeats: Counter[int] = Counter()

    def hits(self, start: int) -> Iterator[Hit]:
        find = _finder(self._words, self._log.size - start)
        number = 1 + sum(data.count(b"\n") for _, data in self._log.chunks(0, start))
        is_flooded = False
        for offset, data in self._log.chunks(start):
            chunk = _Chunk(offset, number, data)
            may_skip = chunk.stop <= self._read_all_from
            if not (is_flooded and may_skip) or find(self._without_repeats(chunk.sieved)):
                found = find(chunk.sieved)
                is_flooded = len(found) > _FLOOD
                yield from self._hits_in(chunk, found, may_skip)
            number += data.count(b"\n")
            if len(self._repeats) > _MOST_SHAPES:
                self._repeats.clear()

    def dismiss(self, hit: Hit) -> None:
        """Take note that a hit meant nothing, so that rows like it are soon skipped."""
        self._repeats[hit.shape] += _MOST_REPEATS // _MOST_IDLE_REPEATS

    def _without_repeats(self, sieved: bytes) -> bytes:
        return b"\n".join(row for row in set(sieved.split(b"\n")) if self._repeats[hash(row)] < _MOST_REPEATS)

    def _hits_in(self, chunk: "_Chunk", found: list[_Found], may_skip: bool) -> Iterator[Hit]:
        sieved, repeats = chunk.sieved, self._repeats
        row_end = -1
        for index, (position, _) in enumerate(found):
            if position <= row_end:
                continue
            row_start = sieved.rfind(b"\n", 0, position) + 1
            row_end = sieved.find(b"\n", position)
            shape = hash(sieved[row_start:row_end])
            if may_skip and repeats[shape] >= _MOST_REPEATS:
                continue
            repeats[shape] += 1
            yield Hit(chunk.row_at(row_start), _words_up_to(row_end, found, index), shape)


def _words_up_to(row_end: int, found: list[_Found], index: int) -> set[bytes]:
    words = set()
    while index < len(found) and found[index][0] <= row_end:
        words.add(found[index][1])
        index += 1
    return words


class _Chunk:
    """Some whole lines. Its sieve has the same rows, at other offsets."""

    def __init__(self, offset: int, number: int, data: bytes) -> None:
        self.stop = offset + len(data)
        self._offset = offset
        self._data = data
        self._with_newlines = data.replace(b"\r", b"\n")
        self.sieved = sieve(self._with_newlines) + b"\n"
        # The last row that was asked for: its place in the sieve, its index, its place in the data and its line.
        self._last = (0, 0, 0, number)

    @cached_property
    def _rows(self) -> list[bytes]:
        return self._with_newlines.split(b"\n")

    @cached_property
    def _lengths_before(self) -> list[int]:
        return list(accumulate(map(len, self._rows), initial=0))

    def row_at(self, sieved_start: int) -> Row:
        """Return the row that starts there in the sieve. Rows must be asked for in order."""
        last_sieved_start, index, last_start, number = self._last
        index += self.sieved.count(b"\n", last_sieved_start, sieved_start)
        start = self._lengths_before[index] + index
        number += self._data.count(b"\n", last_start, start)
        self._last = (sieved_start, index, start, number)
        return Row(self._offset + start, number, self._rows[index])


def _finder(words: tuple[bytes, ...], size: int) -> Callable[[bytes], list[_Found]]:
    """Return a function that lists each place where a text holds one of the words, in order."""
    database = _compiled(words) if size >= _WORTH_COMPILING else None
    if database is None:
        return lambda text: sorted(found for word in words for found in _places_of(word, text))
    # The database is shared between threads, and its scratch space can't be.
    scratch = database.scratch.clone()

    def find(text: bytes) -> list[_Found]:
        found: list[_Found] = []
        database.scan(text, lambda index, _start, end, *_: found.append((end, words[index])), scratch=scratch)
        return sorted(found)

    return find


def _places_of(word: bytes, text: bytes) -> Iterator[_Found]:
    position = text.find(word)
    while position >= 0:
        yield position + len(word), word
        position = text.find(word, position + 1)


@cache
def _compiled(words: tuple[bytes, ...]) -> Any:
    """Return Hyperscan's database for the words, or None on a platform for which it has no wheel."""
    try:
        import hyperscan
    except ImportError:
        return None
    database = hyperscan.Database()
    database.compile(list(words), ids=list(range(len(words))), literal=True)
    return database
