"""Bisections over real git histories and real workers, where building is a script that fails or not."""

import shlex

import pytest

from tests.support.repos import Repo, jax_files, pin_file
from workbench.adapters.logs.signature import Signature, Symptom
from workbench.base.measure.training import Training
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.record import CommandResult
from workbench.features.bisect.histories import GitHistories
from workbench.features.bisect.model import Bisection, Fault, Trial
from workbench.features.bisect.moves import Purpose
from workbench.features.bisect.observing import observe_command
from workbench.features.bisect.points import Point, Rev
from workbench.features.bisect.verdicts import weigh

BUILD = ["--build=pjrt", "--until=build", "--skip-check=disk,memory", "--repeats=1"]
# The build fails while either tree holds a file named `fault`, and wherever `needs` names a file that is missing.
BEHAVIOUR = """
xla = (re.search(r"--local_xla_path=(\\S+)", line) or [0, "."])[1]
needed = open("needs").read().split() if os.path.exists("needs") else []
if os.path.exists("fault") or os.path.exists(f"{xla}/fault") or not all(map(os.path.exists, needed)):
    sys.exit(1)
"""


@pytest.fixture
def jax(tmp_path, machine):
    return Repo(tmp_path / "jax", jax_files() | {"behaviour.py": BEHAVIOUR})


def commits(repo, *names):
    return [repo.commit(f"Add {name}", {name: name}) for name in names]


def named(found):
    return [(change["source"], change["commit"]) for change in found["candidates"]]


def test_it_finds_a_fault_and_the_fix_and_its_report_repeats_it(cli, jax):
    good, _, fault, bad = commits(jax, "a", "b", "fault", "c")
    fix = jax.commit("Mend it", {"fault": None})
    found = cli.json("bisect", "--jax", jax, *BUILD, "--good", good, "--bad", bad)
    assert named(found) == [("jax", fault)]
    assert found["culprit"]["commit"] == fault
    assert found["builds"] == 4
    assert named(cli.json("bisect", "--jax", jax, *BUILD, "--good", commits(jax, "d")[0], "--bad", fault)) == [
        ("jax", fix)
    ]
    report = cli("bisection", "last").stdout
    again = next(line for line in report.splitlines() if line.startswith("workbench bisect"))
    assert "Fixed by jax" in report
    assert named(cli.json(*shlex.split(again)[1:])) == [("jax", fix)]
    assert (
        "does not fail"
        in cli.json("bisect", "--jax", jax, *BUILD, "--good", good, "--bad", fix, code=1)["error"]["message"]
    )


def test_a_forks_commits_are_replayed_and_one_that_conflicts_is_recorded(cli, jax):
    jax.git("checkout", "-qb", "release")
    jax.write({"third_party/xla/workspace.bzl": pin_file("ROCm/xla", "c" * 40)})
    _, conflicting = commits(jax, "rocm-fix", "version")
    jax.git("checkout", "-q", "main")
    jax.commit("Need what only the fork has", {"needs": "rocm-fix", "version": "another"})
    _, fault, _ = commits(jax, "a", "fault", "b")
    found = cli.json("bisect", "--jax", jax, *BUILD, "--good=release", "--bad=main")
    assert named(found) == [("jax", fault)]
    assert cli.json("show", found["steps"][-1]["run"])["sources"]["xla"]["repo"] == "openxla/xla"
    assert f"jax:{conflicting}, in steps" in cli("bisection", 1).stdout


def test_one_repository_can_be_held_still_with_its_edits(cli, jax, tmp_path):
    xla = Repo(tmp_path / "xla", {"README.md": ""})
    good, fault, bad = commits(xla, "a", "fault", "b")
    start = jax.commit("Pin it", {"third_party/xla/workspace.bzl": pin_file("openxla/xla", good)})
    jax.commit("Need an edit", {"needs": "edit"})
    jax.write({"edit": ""})
    found = cli.json("bisect", "--jax", jax, "--xla", xla, *BUILD, "--in=xla", "--good", good, "--bad", bad)
    assert named(found) == [("xla", fault)]
    assert "uncommitted edits" in cli.refuses("bisect", *BUILD, "--good", f"{jax}@{start}", "--bad", jax)
    start, end = jax.commit("Keep the edit"), *commits(jax, "later")
    found = cli.json("bisect", "--jax", jax, "--xla", xla, *BUILD, "--good", start, "--bad", end, "--bad-xla", bad)
    assert named(found) == [("xla", fault)]


def test_the_user_gives_verdicts_and_takes_one_back(cli, jax):
    good, middle, bad = commits(jax, "a", "b", "c")
    found = cli.json("bisect", "--jax", jax, *BUILD, "--manual", "--good", good, "--bad", bad)
    for verdict in ("bad", "good", "good"):
        assert found["status"] == "waiting"
        found = cli.json("bisection", 1, verdict)
    assert named(found) == [("jax", bad)]
    assert cli.json("bisection", 1, "undo")["culprit"] is None
    assert named(cli.json("bisection", 1, "bad")) == [("jax", middle)]
    found = cli.json("bisection", 1, "skip", 3)
    assert found["status"] == "passed"
    assert found["culprit"] is None
    assert named(found) == [("jax", middle), ("jax", bad)]


def test_a_release_tag_that_was_merged_back_is_off_the_line(home, jax):
    jax.git("checkout", "-qb", "release")
    (release,) = commits(jax, "version")
    jax.git("checkout", "-q", "main")
    first, docs = commits(jax, "a", "docs/page.md")
    jax.git("merge", "-q", "--no-ff", "-m", "Merge the release", "release")
    histories = GitHistories(home, Recipe())
    line = histories.jax_line(Rev(release, (), str(jax)), Rev(jax.head, (), str(jax)))
    assert [(node.rev.commit, node.rev.replays) for node in line] == [
        (release, ()),
        (first, (release,)),
        (docs, (release,)),
        (jax.head, (release,)),
        (jax.head, ()),
    ]
    histories.note_stored_builds([Point(line[1].rev)])
    assert [histories.is_built(Point(node.rev)) for node in line] == [False, True, True, False, False]


def verdicts_of(seen, **recipe):
    old, new = Point(Rev("old")), Point(Rev("new"))
    points = [new, old, *(Point(Rev(str(number))) for number in range(len(seen)))]
    steps = [Trial(point, Purpose.SEARCH, is_done=True) for point in points[: len(seen)]]
    for step, one in zip(steps, seen, strict=True):
        for name, exception in one.items():
            if exception:
                step.note_failure(name, Fault(Signature(Symptom.ERROR, exception=exception)))
            else:
                step.note_pass(name)
    weigh(Bisection(recipe=Recipe(**recipe), until="test", old=old, new=new, trials=steps))
    return [step.verdict for step in steps]


def test_a_commit_that_fails_in_another_way_is_stepped_around():
    ends = [{"t": "AssertionError", "always": "crashed"}, {"t": "", "always": "crashed"}]
    between = [{"t": "AssertionError"}, {"t": "", "other": "crashed"}, {"t": "ImportError"}, {"smoke": "fails"}, {}]
    assert verdicts_of(ends + between) == ["bad", "good", "bad", "good", "skip", "skip", "skip"]
    assert verdicts_of(ends + between, any_failure=True)[4:] == ["bad", "bad", "skip"]


@pytest.mark.parametrize(
    ("code", "output", "seen", "number"),
    [
        (0, "took 1.5\ntook 2.5\n", {"command": ""}, 2.5),
        (3, "", {"command": "fails"}, None),
        (1, "KeyError: x\njax.errors.JaxRuntimeError: y", {"command": "JaxRuntimeError: y"}, None),
        (125, "", {}, None),
        (139, "", {"command": "signal SIGSEGV"}, None),
        (None, "", {"command": "timed out"}, None),
    ],
)
def test_what_a_command_says(code, output, seen, number):
    observe_command(step := Trial(Point(Rev("")), Purpose.SEARCH), CommandResult([], code), output, r"took (\S+)")
    assert step.results == seen
    assert step.metric_value == number
    assert bool(step.skip_reason) == (code == 125)


def test_a_step_time_is_the_median_and_a_nan_is_a_failure():
    step = Trial(Point(Rev("")), Purpose.SEARCH)
    observe_command(step, CommandResult([], 0, training=Training(9, 3, 0.25, None, None, 1, None)), "", "step-time")
    observe_command(step, CommandResult([], 0, training=Training(9, 3, 0.5, None, None, None, 4)), "", "step-time")
    assert step.metric_value == 0.25
    assert step.results == {"command": "NaN loss"}
