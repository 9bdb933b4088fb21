"""Code and tracebacks in the theme's colours. The text stays as it is, and is never taken for markup."""

import re

from pygments.token import Comment, Generic, Keyword, Name, Number, String, is_token_subtype
from rich.text import Text

from workbench.tui.painter import Painter

# The first of these that a token belongs to gives it its role.
_TOKEN_ROLES = (
    (Comment, "muted"),
    (String, "success"),
    (Number, "warning"),
    (Keyword, "accent"),
    (Name.Function, "primary"),
    (Name.Class, "primary"),
    (Name.Builtin, "primary"),
    (Name.Decorator, "primary"),
    (Generic.Inserted, "success"),
    (Generic.Deleted, "error"),
)
# Lexing takes time, and a line this long is data and no code.
_LONGEST_CODE_LINE = 500
_FAILURE = re.compile(r"E(\s|$)|[\w.]*(Error|Exception|Exit|Interrupt)\b(:|$)|Fatal Python error")
_PLACE = re.compile(r'\s*File ".*", line \d+|\S+\.\w+:\d+:')
_RULE = re.compile(r"[-_=]{3}|_ _ |Traceback \(most recent call last\)|\s*[~^]+$")
_SEVERITY = re.compile(r"(?P<error>\b(?:ERROR|FAILED|FATAL|error):)|(?P<warning>\b(?:WARNING|warning):)")
_FLAG = re.compile(r"(?<!\S)--?[a-zA-Z][\w-]*")


def paint_code(painter: Painter, code: str, language: str) -> Text:
    """Return code in colour. `language` is one of Pygments' names, such as "python" or "cpp"."""
    # The first screen shows no code, and need not wait for this import.
    from pygments.lexers import get_lexer_by_name

    lexer = get_lexer_by_name(language, stripnl=False, ensurenl=False)
    # Secrets are hidden first, since one may span several tokens.
    text = painter.paint(code)
    for start, token, words in lexer.get_tokens_unprocessed(text.plain):
        role = next((role for kind, role in _TOKEN_ROLES if is_token_subtype(token, kind)), "")
        if role:
            text.stylize(painter.colour(role), start, start + len(words))
    return text


def paint_command(painter: Painter, command: str) -> Text:
    """Return a shell command with its flags in colour."""
    text = painter.paint(command)
    text.highlight_regex(_FLAG, painter.colour("primary"))
    return text


def paint_traceback(painter: Painter, output: str) -> Text:
    """Return Python's or pytest's account of a failure in colour."""
    lines = painter.paint(output).plain.split("\n")
    return Text("\n").join(paint_traceback_line(painter, line) for line in lines)


def paint_traceback_line(painter: Painter, line: str) -> Text:
    if _FAILURE.match(line):
        return painter.paint((line, "error"))
    if _RULE.match(line):
        return painter.paint((line, "muted"))
    if place := _PLACE.match(line):
        return painter.paint((place[0], "primary"), line[place.end() :])
    if len(line) > _LONGEST_CODE_LINE:
        return painter.paint(line)
    if line.startswith(">"):
        return painter.paint((">", "error")) + paint_code(painter, line[1:], "python")
    if line.startswith("    "):
        return paint_code(painter, line, "python")
    return painter.paint(line)


def paint_log_line(painter: Painter, line: str) -> Text:
    """Return a line of a log that has no colours of its own. Its indented lines may be in any language."""
    text = Text(line)
    if _FAILURE.match(line):
        text.stylize(painter.colour("error"))
    if place := _PLACE.match(line):
        text.stylize(painter.colour("primary"), 0, place.end())
    for found in _SEVERITY.finditer(line):
        text.stylize(painter.colour(found.lastgroup or ""), *found.span())
    return text


# Each group is named for its role. They fit HLO, and LLVM's IR well enough.
_IR_PARTS = re.compile(
    r"(?P<muted>, metadata=\{.*|^\s*(?://|;).*)"
    r"|(?P<accent>\b(?:HloModule|ENTRY|ROOT|define|declare)\b)"
    r"|(?P<warning>\b(?:pred|token|bf16|[sufc]\d+\w*)\[[\d,<=]*\])"
    r"|(?P<primary>(?<= )[a-z][a-z-]*(?=\())"
    r'|(?P<success>"[^"]*")'
)


def paint_ir(painter: Painter, line: str) -> Text:
    text = Text(line)
    for found in _IR_PARTS.finditer(line):
        text.stylize(painter.colour(found.lastgroup or ""), *found.span())
    return text
