"""Where in its sources a run failed, and the lines around that place."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from workbench.adapters.logs.diagnosis import Location, location_in
from workbench.adapters.sources.kept import kept_text
from workbench.adapters.testing.results import Result
from workbench.base.storage import write_atomically
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.record import Record

# What a compiler under Bazel puts before a path in the workspace.
_WORKSPACE_PREFIX = re.compile(r"^(.*/execroot/[^/]+/|/proc/self/cwd/|\./)")
_EXTERNAL_PATH = re.compile(r"(?:.*/)?external/(?P<repository>xla|jax)[~+]?/(?P<path>.*)")
_PLACES_TRIED = 5


class Place(NamedTuple):
    # The source's name in the record, such as "xla".
    source: str
    # Its path is relative to that source.
    location: Location


class Excerpt(NamedTuple):
    place: Place
    # The whole file, as the run had it.
    text: str

    def numbered_lines(self, around: int) -> list[tuple[int, str]]:
        line = self.place.location.line
        lines = list(enumerate(self.text.split("\n"), 1))
        return lines[max(line - 1 - around, 0) : line + around]


def _places_of_compile_error(record: Record) -> Iterator[Place]:
    """Yield the places that the compiler's first error may mean. The first one whose file exists is right."""
    for finding in record.findings:
        if finding.id == "compile-error" and (location := location_in(finding.text)):
            path = _WORKSPACE_PREFIX.sub("", location.path)
            names = ["jax", "plugin_repo", "xla"]
            if external := _EXTERNAL_PATH.match(path):
                path = external["path"]
                names = [external["repository"]]
            for name in names:
                yield Place(name, location._replace(path=path))
                yield Place(name, location._replace(path=f"jax_rocm_plugin/{path}"))


def _places_of_test(test: Result) -> list[Place]:
    """Return the deepest line of the test's own file that its traceback names. Line 0 means that it names none."""
    if test.file.startswith("//"):
        # googletest, FileCheck and a failed check of XLA's each start with their place.
        found = re.findall(r"(?m)^(?:\S*/|F\d{4} [^\]]*?)??(xla/[\w./+-]+):(\d{1,9})\b", test.output)
        return [Place("xla", Location(path, int(line), 1)) for path, line in found[:_PLACES_TRIED]]
    lines = re.findall(rf'{re.escape(test.file)}(?::|", line )(\d{{1,9}})', test.output)
    location = Location(test.file, int(lines[-1]) if lines else 0, 1)
    return [Place(name, location) for name in ("jax", "plugin_repo", "xla")]


def _line_of_definition(text: str, test: Result) -> int:
    """Return the line at which a test is defined. JAX numbers a generated case, as in testDot3."""
    name = re.sub(r"\[.*|\d+$", "", test.id.rpartition("::")[2])
    before, found, _ = text.partition(f"def {name}")
    return before.count("\n") + 1 if found else 1


def find_excerpt(folder: RunFolder, record: Record, test: Result | None) -> Excerpt | None:
    """Return the source at which `test` failed, or without a test at which the build did."""
    for place in _places_of_test(test) if test else _places_of_compile_error(record):
        source = record.sources.get(place.source)
        text = kept_text(folder.home, source, place.location.path) if source else None
        if text is None:
            continue
        if test and not place.location.line:
            return Excerpt(place._replace(location=place.location._replace(line=_line_of_definition(text, test))), text)
        return Excerpt(place, text)
    return None


def file_to_edit(folder: RunFolder, record: Record, excerpt: Excerpt) -> Location:
    """Return the place in the user's checkout, or in a copy where no checkout has the file as the run had it."""
    location = excerpt.place.location
    source = record.sources[excerpt.place.source]
    if source and source.path:
        file = Path(source.path, location.path)
        was_working_tree = source.ref is None and not source.pinned
        if file.is_file() and (was_working_tree or file.read_text(errors="replace") == excerpt.text):
            return location._replace(path=str(file))
    copy = folder.path / "copies" / Path(location.path).name
    write_atomically(copy, excerpt.text.encode())
    return location._replace(path=str(copy))
