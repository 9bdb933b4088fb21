import pytest
from markdown_it import MarkdownIt
from rich.cells import cell_len

from tests.support.reports import terminal_text
from workbench.base.checks import error
from workbench.base.redaction import note_secrets
from workbench.base.reports.blocks import Charts, Checks, Code, Fact, Facts, Gap, Heading, Line, Table, Title, marked
from workbench.base.reports.charts import Curve
from workbench.base.reports.markdown import render_markdown
from workbench.base.reports.sharing import redact_for_sharing
from workbench.base.vocabulary import Status


def every_block(text):
    return [
        Title(text),
        Heading(text),
        Line(text),
        Line(text, indent=1),
        Facts([Fact("name", text)]),
        Table(["name"], [[text]]),
        Code(text),
        Charts([Curve(text, [(0, 1), (1, 2)])], 4),
        Checks([error("id", text, text)]),
    ]


def as_html(report):
    return MarkdownIt("gfm-like", {"linkify": False}).render(render_markdown(report))


SAMPLE = [
    Title("Run 1 failed", Status.FAILED, "✗"),
    Line("It broke.", indent=1),
    Line("Mend it.", indent=2),
    Facts([Fact("jax", "main"), Fact("plugin_repo", "old")], indent=1),
    Gap(),
    marked("All well", Status.PASSED),
    Heading("Checks"),
    Checks([error("disk", "It is full.", "Free some.")]),
    Code("a  b\n c", "sh"),
]


def test_the_terminal_indents_and_aligns():
    assert terminal_text(SAMPLE).splitlines() == [
        "✗ Run 1 failed",
        "  It broke.",
        "    Mend it.",
        "  jax         main",
        "  plugin_repo old",
        "",
        "✓ All well",
        "",
        "Checks",
        "✗ disk: It is full.",
        "    fix: Free some.",
        "a  b",
        " c",
    ]


def test_markdown_has_headings_lists_tables_and_code():
    assert render_markdown(SAMPLE).split("\n\n") == [
        "# Run 1 failed",
        "- It broke.\n  - Mend it.",
        "|  |  |\n| --- | --- |\n| jax | main |\n| plugin_repo | old |",
        "✓ All well",
        "## Checks",
        "- ✗ disk: It is full.\n  - fix: Free some.",
        "```sh\na  b\n c\n```\n",
    ]


@pytest.mark.parametrize("render", [terminal_text, render_markdown])
def test_no_block_shows_a_secret_or_controls_the_terminal(render):
    note_secrets(["REPORT_TOKEN=_open*sesame_"])
    shown = render(every_block("\x1b[2Jkey _open*sesame_ caf\udce9"))
    assert shown.count("key ") == 10
    assert "sesame" not in shown
    assert "\x1b" not in shown
    assert "xe9" in shown


@pytest.mark.parametrize(
    "text",
    [
        "<b>x</b>",
        "*x* _x_ `x`",
        "[x](y)",
        "a | b",
        "# x",
        "- x",
        "+ x",
        "1. x",
        "2) x",
        "> x",
        "---",
        "~~~",
        "a ~~x~~",
        "```\nx",
        "a\n\n# b",
    ],
)
def test_a_users_text_adds_no_element_to_markdown(text):
    assert as_html(every_block(text)).count("<") == as_html(every_block("x")).count("<")


def test_an_entity_stays_as_it_was_typed():
    assert as_html([Line("a&lt;b && c")]) == "<p>a&amp;lt;b &amp;&amp; c</p>\n"


def test_what_only_looks_like_a_secret_is_hidden_for_sharing():
    assert "hunter" not in render_markdown([Line("my_PASSWD: hunter*2")], redact_for_sharing)


def test_a_tables_columns_line_up_whatever_its_cells_hold():
    rows = [["日本語", "|"], ["e\u0301", "|"], ["two\nlines", "|"], ["https://me:a-long-password@host/x", "|"]]
    lines = terminal_text([Table(["NAME", "|"], rows)]).splitlines()
    assert len(lines) == 5
    assert len({cell_len(line) for line in lines}) == 1


def test_a_long_row_stays_on_one_line():
    assert terminal_text([Table(["A", "B"], [["x " * 200, "y"]])]).splitlines()[1] == "x " * 200 + " y"
