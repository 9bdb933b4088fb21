"""Bazel's build events, read from their file while it grows."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

import msgspec

_WANTED = (b'{"id":{"pattern"', b'{"id":{"target', b'{"id":{"testResult"', b'{"id":{"namedSet"')


class EndedTest(NamedTuple):
    label: str
    # Bazel's word, such as PASSED, FAILED or TIMEOUT.
    status: str
    is_cached: bool
    seconds: float
    log: Path | None
    xml: Path | None


class Events:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._reading = threading.Lock()
        self.options = [f"--build_event_json_file={path}", "--nobuild_event_json_file_path_conversion"]
        self._begin()

    def _begin(self) -> None:
        self._position = 0
        self._is_recording = False
        self._wanted: set[str] = set()
        self._built: set[str] = set()
        self._file_sets: dict[str, dict[str, Any]] = {}
        self._output_sets: dict[str, list[str]] = {}
        # The tests that have ended, for the reader to take.
        self.tests: deque[EndedTest] = deque()

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Have the file for one command of Bazel's."""
        with self._reading:
            self._begin()
            self._path.unlink(missing_ok=True)
            self._path.touch(0o600)
            self._is_recording = True
        try:
            yield
        finally:
            self.read_new()
            with self._reading:
                self._is_recording = False
                self._path.unlink(missing_ok=True)

    @property
    def all_are_built(self) -> bool:
        return bool(self._wanted) and self._wanted <= self._built

    def read_new(self) -> None:
        with self._reading, suppress(FileNotFoundError):
            if not self._is_recording:
                return
            with self._path.open("rb") as file:
                file.seek(self._position)
                for line in file:
                    if not line.endswith(b"\n"):
                        break
                    self._position += len(line)
                    if line.startswith(_WANTED):
                        self._take(msgspec.json.decode(line))

    def _take(self, event: dict[str, Any]) -> None:
        kind, subject = next(iter(event["id"].items()))
        if kind == "pattern":
            children = [child["targetConfigured"] for child in event.get("children", []) if "targetConfigured" in child]
            self._wanted |= {_label_of(child) for child in children}
        elif kind == "namedSet":
            self._file_sets[subject["id"]] = event.get("namedSetOfFiles", {})
        elif kind == "targetCompleted" and event.get("completed", {}).get("success"):
            self._built.add(_label_of(subject))
            groups = [group for group in event["completed"].get("outputGroup", []) if group.get("name") == "default"]
            sets = [file_set["id"] for group in groups for file_set in group.get("fileSets", [])]
            self._output_sets[_label_of(subject)] = sets
        elif kind == "testResult" and "testResult" in event:
            self.tests.append(_test_event(_label_of(subject), event["testResult"]))

    def outputs(self) -> list[Path]:
        """Return the files that the command's targets made."""
        waiting = [name for sets in self._output_sets.values() for name in sets]
        files = []
        while waiting:
            file_set = self._file_sets.get(waiting.pop(), {})
            files += [_path_of(file) for file in file_set.get("files", [])]
            waiting += [inner["id"] for inner in file_set.get("fileSets", [])]
        return files


def _label_of(subject: dict[str, Any]) -> str:
    label: str = subject["label"]
    return label.lstrip("@") if label.startswith(("@//", "@@//")) else label


def _path_of(file: dict[str, Any]) -> Path:
    return Path(unquote(urlsplit(file.get("uri", "")).path))


def _test_event(label: str, result: dict[str, Any]) -> EndedTest:
    files = {file["name"]: _path_of(file) for file in result.get("testActionOutput", [])}
    # The first is Bazel's own memory of the last run, and the second the disk cache or a remote one.
    is_cached = bool(result.get("cachedLocally") or result.get("executionInfo", {}).get("cachedRemotely"))
    seconds = int(result.get("testAttemptDurationMillis", 0)) / 1000
    return EndedTest(label, result.get("status", ""), is_cached, seconds, files.get("test.log"), files.get("test.xml"))
