"""Counting a search's matches and finding a log's landmarks, while the log grows."""

from contextlib import closing

from hypothesis import given
from hypothesis import strategies as st

from workbench.adapters.logs import logfile
from workbench.adapters.logs.landmarks import Kind, Landmarks
from workbench.adapters.logs.logfile import LogFile, without_colours
from workbench.adapters.logs.matches import Matches

PIECES = st.lists(st.sampled_from([b"hit", b"HIT", b"h\x1b[1mit", b"x", b"\n", b"\n", b"\xff", b"hi"]), max_size=8)


@given(st.lists(PIECES.map(b"".join), min_size=1, max_size=6))
def test_the_matches_are_the_lines_that_hold_the_text_however_the_log_arrives(tmp_path_factory, parts):
    path = tmp_path_factory.mktemp("log") / "log"
    path.touch()
    with closing(LogFile(path)) as log, path.open("ab", buffering=0) as writer:
        matches = Matches(log, "Hit")
        for part in parts:
            writer.write(part)
            assert matches.scan(10)
        lines = log.lines_from(0, 1000)
        data = path.read_bytes()
        expected = [line for line in lines if b"hit" in without_colours(data[line.start : line.end]).lower()]
        assert matches.lines_from(0, 1000) == expected
        assert [matches.number_at(line.start) for line in expected] == list(range(1, len(matches) + 1))


def test_a_long_log_is_counted_in_steps(tmp_path, monkeypatch):
    monkeypatch.setattr(logfile, "_BLOCK", 64)
    (tmp_path / "log").write_text("a hit\nnothing\n" * 100 + "hit " * 100)
    with closing(LogFile(tmp_path / "log")) as log:
        matches = Matches(log, "hit")
        steps = 1
        while not matches.scan(2):
            steps += 1
    assert steps > 5
    assert len(matches) == 101


def test_landmarks_wait_for_whole_lines_and_a_flood_of_warnings_hides_no_error(tmp_path):
    path = tmp_path / "log"
    path.write_text("\x1b[2m$ make error: none\x1b[0m\n" + "a.cc:1: warning: unused\n" * 500 + "b.cc:2: err")
    landmarks = Landmarks(path)
    assert [mark.kind for mark in landmarks.read()] == [Kind.COMMAND] + [Kind.WARNING] * 100
    with path.open("a") as log:
        log.write("or: broken\n\x1b[31mFAILED\x1b[0m tests/a_test.py::test_x\n")
    *_, error, test = landmarks.read()
    assert (error.kind, error.text, test.kind) == (Kind.ERROR, "b.cc:2: error: broken", Kind.FAILED_TEST)
    assert path.read_bytes()[error.start :].startswith(b"b.cc")
