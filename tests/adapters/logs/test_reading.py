import pytest
from hypothesis import given
from hypothesis import strategies as st

from workbench.adapters.bazel.output import BazelReader
from workbench.adapters.logs import logfile
from workbench.adapters.logs.fold import LONGEST_LINE, TerminalLineBuffer
from workbench.adapters.logs.logfile import LogFile
from workbench.base.text import plain

ERASE = "\r\x1b[1A\x1b[K"
messages = st.lists(
    st.sampled_from(["INFO: ok", "\x1b[31mERROR:\x1b[0m é", "  indented", "a.cc:1: warning: [x]"]), max_size=8
)


def fold(data, size):
    folder = TerminalLineBuffer()
    lines = [
        line for start in range(0, len(data), size) for line in folder.feed(data[start : start + size]) + folder.idle()
    ]
    return lines + folder.finish()


@given(messages, st.integers(0, 4), st.integers(1, 200))
def test_redraws_vanish_and_every_message_stays_once(log, running, chunk_size):
    status = "\x1b[32m[1,000 / 2,000]\x1b[0m Compiling\r\n" + "    Compiling x.cc; 3s local\r\n" * running
    erase = ERASE * (running + 1)
    stream = status + "".join(f"{erase}{status}{erase}{message}\r\n{status}" for message in log) + erase + "done\r\n"
    assert fold(stream.encode(), chunk_size) == [*log, "done"]


def test_the_status_is_shown_but_not_logged():
    folder = TerminalLineBuffer()
    assert folder.feed(b"INFO: go\r\n\x1b[32m[3 / 9]\x1b[0m a\r\n    b\r\n") + folder.idle() == ["INFO: go"]
    assert folder.status == ["[3 / 9] a", "    b"]


def test_only_colour_reaches_the_log():
    assert fold(b"10%\r50%\rdone\n\x1b]0;title\x07a\x1b[2J\xffb\x1b[1mc", 3) == ["done", "a\ufffdb\x1b[1mc"]


def test_an_endless_line_is_not_held_in_memory():
    lines = fold(b"x" * (5 * LONGEST_LINE), 1 << 16)
    assert sum(map(len, lines)) == 5 * LONGEST_LINE
    assert max(map(len, lines)) < 2 * LONGEST_LINE


def test_bazels_figures_add_up_over_its_calls():
    reader = BazelReader()
    reader.read_status(
        ["[1,204 / 9,000] 2 actions running", "    Compiling slow.cc; 41s local", "    Compiling a.cc; 2s local"]
    )
    summary = [
        "INFO: Elapsed time: 1.5s, Critical Path: 0.50s",
        "INFO: 1205 processes: 1200 disk cache hit, 2 internal, 3 local.",
    ]
    reader.read_log([*summary, *summary, "  bazel-bin/dist/a-1-py3-none-any.whl", "copied to out/b-1-py3-none-any.whl"])
    stats = reader.stats
    assert reader.progress == (1204, 9000)
    assert stats.actions_run == 6
    assert stats.cache_hits == 2400
    assert stats.bazel_seconds == 3
    assert next(iter(stats.slowest_actions)) == "Compiling slow.cc"
    assert reader.reported_wheels == {"a-1-py3-none-any.whl"}


pieces = st.sampled_from(["a", "M", "1", "é", "[", " ", "\x1b[1;32m", "\x1b[0m"])
logs = st.lists(st.lists(pieces, max_size=6).map("".join), min_size=1, max_size=40)


@pytest.fixture(scope="module")
def open_log(tmp_path_factory):
    path = tmp_path_factory.mktemp("log") / "log"

    def write(lines):
        path.write_text("".join(f"{line}\n" for line in lines))
        starts = [sum(len(line.encode()) + 1 for line in lines[:index]) for index in range(len(lines))]
        return LogFile(path), starts

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(logfile, "_BLOCK", 64)
        yield write


@given(logs, st.integers(-50, 50))
def test_lines_are_found_by_number_and_by_moving(open_log, lines, count):
    log, starts = open_log(lines)
    log.count_lines()
    assert [line.text for line in log.lines_from(0, 99)] == lines
    for index, start in enumerate(starts):
        assert log.line_number(start) == index + 1
        assert log.offset_of(index + 1) == start
        assert log.move(start, count) == starts[max(0, min(index + count, len(lines) - 1))]
    log.close()


@given(logs, st.text("am1é[ ", min_size=1, max_size=3), st.integers(0, 39), st.booleans())
def test_search_sees_through_colours_and_wraps_around(open_log, lines, text, at, backwards):
    log, starts = open_log(lines)
    at %= len(lines)
    order = [*range(at, len(lines)), *range(at)]
    hits = [starts[index] for index in (reversed(order) if backwards else order) if text in plain(lines[index]).lower()]
    assert log.search(text, starts[at], backwards=backwards) == (hits[0] if hits else None)
    log.close()


def test_a_remote_cache_that_fails_on_the_way_is_noticed_and_hits_are_counted():
    reader = BazelReader()
    reader.read_log(
        [
            "\x1b[35mWARNING: \x1b[0mRemote Cache: Connection reset",
            "INFO: 9 processes: 6 remote cache hit, 1 internal, 2 local.",
        ]
    )
    assert reader.stats.remote_cache_problem == "Connection reset"
    assert reader.stats.remote_cache_hits == 6
    assert reader.stats.hit_rate == 0.75


@pytest.mark.parametrize(
    "line",
    [
        "[, / ,]",
        f"[1 / {'9' * 5000}] Compiling; {'9' * 5000}s",
        "INFO: Elapsed time: .s, Critical Path: 1.2.3s",
        "INFO: 1 process: " + "1" * 500_000,
        " " + "bazel-/" * 100_000 + ".whl and more",
    ],
    ids=lambda line: line[:20],
)
def test_a_garbled_line_of_bazels_gives_no_figure(line):
    reader = BazelReader()
    reader.read_status([line])
    reader.read_log([line])
    assert reader.stats == BazelReader().stats
    assert reader.progress is None
    assert reader.reported_wheels == set()
