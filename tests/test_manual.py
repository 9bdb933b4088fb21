"""The manual's commands parse and its links lead somewhere. tests/system/test_docs.py runs the practice examples."""

import re
import shlex
from pathlib import Path

import click
import pytest

from workbench.base.errors import BadInput
from workbench.main import workbench

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CODE_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.S | re.M)


def commands_in(text):
    """Return the arguments of each workbench command in a page's shell blocks."""
    scripts = [code for language, code in CODE_BLOCK.findall(text) if language in ("sh", "bash", "console")]
    commands = []
    for line in "".join(scripts).replace("\\\n", " ").splitlines():
        words = shlex.shlex(line.removeprefix("$ "), posix=True, punctuation_chars=True)
        words.whitespace_split = True
        commands.append([])
        for word in words:
            if set(word) <= set(words.punctuation_chars):
                commands.append([])
            elif commands[-1] or not re.match(r"\w+=", word):
                commands[-1].append(word)
    return [words[1:] for words in commands if words and Path(words[0]).name == "workbench"]


def mistake_in(arguments):
    """Return what the command line would say against these arguments. No command is run."""
    if any("…" in argument for argument in arguments):
        return "It can't be pasted."
    context = click.Context(workbench)
    try:
        if arguments and not arguments[0].startswith("-"):
            name, command, rest = workbench.resolve_command(context, arguments)
            command.make_context(name, rest, parent=context)
        else:
            workbench.make_context("workbench", list(arguments))
    except click.exceptions.Exit:
        # --help and --version end the parsing.
        return None
    except (click.UsageError, BadInput) as error:
        return str(error)
    return None


def anchors_of(page):
    """Return the anchors that GitHub makes of a page's headings."""
    headings = re.findall(r"^#+ (.*)", CODE_BLOCK.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links_of(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", CODE_BLOCK.sub("", page.read_text())):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(link)
    return broken


def test_every_command_in_the_manual_parses():
    commands = [(page.name, arguments) for page in PAGES for arguments in commands_in(page.read_text())]
    assert len(commands) > 80
    assert [(name, arguments, mistake) for name, arguments in commands if (mistake := mistake_in(arguments))] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_and_anchor_exists(page):
    assert broken_links_of(page) == []


@pytest.mark.parametrize(
    "line",
    [
        "workbench rnu",
        "workbench --no-such-flag",
        "workbench run --until never",
        "workbench run -- python -c '…'",
        "true && .venv/bin/workbench compare 1",
        "A=1 workbench run \\\n    --no-such-flag  # a comment",
    ],
)
def test_a_wrong_command_is_noticed(line):
    [arguments] = commands_in(f"```sh\n{line}\n```\n")
    assert mistake_in(arguments)


def test_a_missing_page_and_a_missing_anchor_are_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# It's `here`\n\n```sh\n# comment\n```\n\n[a](#its-here) [b](page.md#comment) ![c](gone.svg)\n")
    assert broken_links_of(page) == ["page.md#comment", "gone.svg"]
