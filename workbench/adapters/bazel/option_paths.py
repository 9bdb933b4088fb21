"""Reading Bazel's rc files, and finding what in an option could be a path."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

WORKSPACE = "%workspace%"
# These options name places that Bazel writes to, or whose contents it verifies.
_HARMLESS = re.compile(
    r"--(disk_cache|repository_cache|repo_contents_cache|distdir|output_base|output_user_root|install_base|profile|"
    r"server_javabase|sandbox_\w+|build_event_\w+|execution_log_\w+|symlink_prefix|remote_\w+|tls_\w+|"
    r"credential_helper|google_credentials)"
)
# The compiler writes these paths into its output, and reads nothing there.
_ONLY_A_NAME = re.compile(r"-f\w+-prefix-map=[^\s,]*|-rpath[=,][^\s,]*")
# A word of an rc file is made of pieces. A quote that is never closed runs to the end of the line.
_RC_PIECE = re.compile(
    r"""(?P<separator> \s+ | \#.* )
      | (?P<quoted> "(?:\\.|[^"\\])*"? | '(?:\\.|[^'\\])*'? )
      | (?:\\.?|[^\s\#"'\\])+""",
    re.VERBOSE,
)
# A path follows a separator, or is joined to a compiler's flag, as in -include/a.h.
_PATH_START = re.compile(
    rf"""(?:^|(?<=[\s="':,;@(<]))(?:-[A-Za-z]+|file:/*(?=/))?(?P<start>/(?![/\s])|~/|\.\.(?=/|$)|\./|{WORKSPACE})"""
)
_PATH_END = re.compile(r"""[\s="':,;)>]|$""")
_MOST_READINGS = 12
_LONGEST_PATH = 4096


class RcLine(NamedTuple):
    """A line of an rc file: `COMMAND:CONFIG WORDS`. `config` is empty for a line that always holds."""

    command: str
    config: str
    words: list[str]


class Option(NamedTuple):
    """A value and the flag that it belongs to. `flag` is empty for a word that follows none."""

    flag: str
    value: str


def rc_lines(text: str) -> list[RcLine]:
    """Return an rc file's lines, with quotes, escapes and comments taken as Bazel takes them."""
    lines = []
    with_continuations_joined = re.sub(r"\\\r?\n", "", text)
    for line in with_continuations_joined.split("\n"):
        if words := _words(line):
            command, _, config = words[0].partition(":")
            lines.append(RcLine(command, config, words[1:]))
    return lines


def _words(line: str) -> list[str]:
    words = [""]
    for piece in _RC_PIECE.finditer(line):
        if piece["separator"]:
            words.append("")
            continue
        text = piece[0]
        if piece["quoted"]:
            quote = text[0]
            text = text.removeprefix(quote).removesuffix(quote)
        # A backslash stands for the character after it.
        words[-1] += re.sub(r"\\(.?)", r"\1", text)
    return [word for word in words if word]


def options_in(words: Iterable[str]) -> Iterator[Option]:
    """Yield each value with its flag, whether `=` or a space is between them. Harmless ones are left out."""
    previous_flag = ""
    for word in words:
        # A build command hands Bazel's options on inside options of its own.
        word = re.sub(r"^--bazel_(startup_)?options=", "", word)
        if not word.startswith("--"):
            option = Option(previous_flag, word)
        elif "=" in word:
            flag, _, value = word.partition("=")
            option = Option(flag, value)
        else:
            previous_flag = word
            continue
        previous_flag = ""
        if not _HARMLESS.fullmatch(option.flag):
            yield option


def possible_paths(value: str) -> Iterator[list[str]]:
    """Yield the readings of each path in `value`, longest first, since a path may hold spaces and commas."""
    value = _ONLY_A_NAME.sub("", value)
    for found in _PATH_START.finditer(value):
        start = found.start("start")
        rest = value[start : start + _LONGEST_PATH]
        ends = islice(_PATH_END.finditer(rest), _MOST_READINGS)
        shortest_first = [rest[: end.start()] for end in ends]
        yield shortest_first[::-1]


def configs_in_use(lines: list[RcLine], named_in: str) -> set[str]:
    """Return the configs that a build can turn on: those in the text `named_in`, and the ones that they turn on."""
    # Bazel turns the platform's config on by itself.
    configs = {"", "linux", *re.findall(r"--config=([\w-]+)", named_in)}
    while True:
        words = [word for line in lines if line.config in configs for word in line.words]
        turned_on = {option.value for option in options_in(words) if option.flag == "--config"}
        if turned_on <= configs:
            return configs
        configs |= turned_on
