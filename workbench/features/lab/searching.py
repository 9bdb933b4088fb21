"""Searches among candidates, each of which costs a trial. They try as many at once as there are lanes."""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Generic, TypeVar

Candidate = TypeVar("Candidate")
Item = TypeVar("Item")


class Search(Generic[Candidate]):
    """`best` is the last candidate that kept the fault. `judge` says for each of some candidates whether it does."""

    def __init__(
        self,
        start: Candidate,
        judge: Callable[[list[Candidate]], list[bool]],
        width: Callable[[Candidate], int],
        on_progress: Callable[[Candidate], None] = lambda _best: None,
    ) -> None:
        self.best = start
        self._judge = judge
        self._width = width
        self._on_progress = on_progress

    def _take(self, candidate: Candidate) -> None:
        self.best = candidate
        self._on_progress(candidate)

    def take_first(self, candidates: Iterable[Candidate]) -> int | None:
        """Take the first candidate that keeps the fault, and return its index."""
        numbered = enumerate(candidates)
        while batch := list(islice(numbered, self._width(self.best))):
            for (index, candidate), keeps in zip(batch, self._judge([each for _, each in batch]), strict=True):
                if keeps:
                    self._take(candidate)
                    return index
        return None

    def take_least(self, count: int, make: Callable[[int], Candidate | None]) -> None:
        """Take `make(n)` for the least n below `count` that keeps the fault, supposing that all greater ones do."""
        low, high = 0, count
        while low < high:
            parts = min(self._width(self.best), high - low) + 1
            numbers = sorted({low + (high - low) * part // parts for part in range(1, parts)})
            made = {number: candidate for number in numbers if (candidate := make(number)) is not None}
            kept = [number for number, keeps in zip(made, self._judge(list(made.values())), strict=True) if keeps]
            if kept:
                high = kept[0]
                self._take(made[high])
            low = max((number + 1 for number in numbers if number < high), default=low)

    def take_each(self, items: Sequence[Item], make: Callable[[Item], Iterable[Candidate]]) -> None:
        """Go through the items once, and take for each the first of its candidates that keeps the fault."""
        start = 0
        while start < len(items):
            owners: list[int] = []

            def candidates(start: int = start, owners: list[int] = owners) -> Iterable[Candidate]:
                for index in range(start, len(items)):
                    for candidate in make(items[index]):
                        owners.append(index)
                        yield candidate

            taken = self.take_first(candidates())
            start = len(items) if taken is None else owners[taken] + 1

    def take_in_chunks(self, items: Sequence[Item], make: Callable[[list[Item]], Candidate | None]) -> None:
        """Apply an edit to as many items as the fault allows: to all at once, then to halves, and at last to each."""
        left = list(items)
        length = len(left)
        while left:
            chunks = [left[start : start + length] for start in range(0, len(left), length)]
            left = []
            while chunks:
                made = [(chunk, make(chunk)) for chunk in chunks[: self._width(self.best)]]
                tried = [(chunk, candidate) for chunk, candidate in made if candidate is not None]
                taken = self.take_first(candidate for _, candidate in tried)
                failed = [chunk for chunk, _ in tried[:taken]]
                left += [item for chunk in failed for item in chunk]
                retried = [chunk for chunk, _ in tried[taken + 1 :]] if taken is not None else []
                chunks = retried + chunks[len(made) :]
            if length == 1:
                return
            length = (min(length, len(left)) + 1) // 2
