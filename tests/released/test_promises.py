"""The two promises: a program written against a release keeps working, and what users stored with it opens whole.

A failure here is mended in the workbench, with a migration if need be, and never in a recording.
"""

import importlib.util
import json
import shlex
import sys
from importlib.metadata import entry_points

import pytest

from tests.released import internals, questions, recording
from tests.released.answers import differences
from tests.support.command_line import CommandLine
from tests.support.repos import Repo
from tests.support.user import using
from workbench.main import main


class UsersFolder:
    """The folder that a release left behind, under today's code."""

    def __init__(self, release, path, monkeypatch, capfd):
        self.release, self.home, self.work = release, path / "home", path / "work"
        self._monkeypatch, self._capfd = monkeypatch, capfd
        self._placeholders = recording.placeholders(path)
        recording.restore(release, path)
        monkeypatch.chdir(self.work)
        for name, value in recording.variables(path).items():
            monkeypatch.setenv(name, value)

    def recorded(self, name):
        return json.loads(recording.fill_in((self.release / f"{name}.json").read_text(), self._placeholders))

    def workbench(self, line):
        """Run a command in this process, by the entry point that installed scripts import."""
        self._capfd.readouterr()
        self._monkeypatch.setattr(sys, "argv", ["workbench", *shlex.split(line)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, self._capfd.readouterr()

    def json(self, line, code=0):
        exit_code, printed = self.workbench(f"{line} --json")
        assert exit_code == code, printed
        return json.loads(printed.out)

    def broken_promises(self, group):
        broken = []
        for answer in self.recorded("answers")[group]:
            line = answer["command"]
            exit_code, printed = self.workbench(line)
            if exit_code != answer["exit_code"]:
                broken.append(f"{line}: the exit code was {answer['exit_code']}, and is {exit_code}: {printed.err}")
            elif answer["json"] is not None:
                found = differences(answer["json"], json.loads(printed.out), is_shape=group != "stored")
                broken += [f"{line}: {difference}" for difference in found]
        return broken

    def lend_published_wheels(self, downloads):
        """The recording has their entries, but they are too large for it."""
        for entry in self.home.glob("store/*/entry.json"):
            for wheel in downloads.glob(f"store/*/{json.loads(entry.read_text())['name']}"):
                if not (entry.parent / wheel.name).exists():
                    (entry.parent / wheel.name).symlink_to(wheel)


@pytest.fixture(params=recording.releases(), ids=lambda release: release.name)
def user(request, tmp_path, monkeypatch, capfd):
    return UsersFolder(request.param, tmp_path, monkeypatch, capfd)


def test_every_command_and_flag_is_still_there(user):
    gone = []
    for command, flags in user.recorded("flags").items():
        _, printed = user.workbench(f"{command} --help")
        gone += [f"{command} {flag}" for flag in flags.split() if flag not in recording.flags_in(printed.out)]
    assert gone == []


def test_what_is_stored_reads_as_it_did(user):
    assert user.broken_promises("stored") == []


def test_answers_that_are_worked_out_keep_their_fields_and_exit_codes(user):
    assert user.broken_promises("worked out") == []


@pytest.mark.process
def test_new_work_in_the_old_home_keeps_its_fields_and_exit_codes(user):
    assert user.broken_promises("new work") == []


@pytest.mark.parametrize("table", ["recipe", "settings"])
def test_keys_keep_their_defaults_since_stored_files_leave_them_out(user, table):
    released, today = user.recorded("facts")["defaults"][table], internals.defaults()[table]
    assert {key: today.get(key, "gone") for key in released} == released


def test_a_recipe_with_every_key_is_stored_as_the_same_text_since_digests_are_taken_of_it(user):
    assert internals.stored_recipe("every_key.toml") == user.recorded("facts")["stored_recipe"]


def test_the_settings_read_as_they_did(user):
    assert list(differences(user.recorded("facts")["settings"], internals.settings(), is_shape=False)) == []


def test_the_same_inputs_give_the_same_store_keys(user):
    assert internals.store_keys() == user.recorded("facts")["store_keys"]


def test_a_plan_finds_a_stored_wheel(user):
    wheels = user.json("plan recipe.toml --build jax --until build")["wheels"]
    assert [wheel["origin"] for wheel in wheels if wheel["kind"] == "jax"] == ["stored"]


def test_a_clone_keeps_its_folder_and_is_not_fetched_into_another(user):
    user.json("commits https://git.example.invalid/jax@main")
    assert sorted(path.name for path in user.home.glob("repos/*.git")) == user.recorded("facts")["clones"]


def test_installed_scripts_and_queued_slurm_jobs_find_their_modules():
    assert entry_points(group="console_scripts")["workbench"].load()
    assert importlib.util.find_spec("workbench.features.slurm.on_node")


@pytest.mark.process
def test_the_same_matrix_takes_the_earlier_runs(user):
    assert [record["id"] for record in user.json(questions.MATRIX)] == [9, 10]


@pytest.mark.process
def test_a_run_is_repeated_with_edits_that_only_the_vault_still_has(user, downloads):
    user.lend_published_wheels(downloads)
    earlier, again = user.json("show 2"), user.json("rerun 2", code=1)
    assert again["tests"] == earlier["tests"]
    assert again["env"] == earlier["env"]
    assert again["wheels"][0] == earlier["wheels"][0]
    assert again["selection"] == earlier["selection"], "only runs with the same selection are compared by themselves"
    assert "tests/sum_test.py::test_edited" in [test["id"] for test in user.json("results last")["tests"]]


@pytest.mark.process
def test_the_same_question_finishes_the_half_done_bisection(user, downloads):
    user.lend_published_wheels(downloads)
    before = user.json("bisection 2")
    after = CommandLine(user.home, user.work).json(*questions.HALF_DONE_BISECTION.split())
    assert after["id"] == 2
    assert after["culprit"]["commit"] == Repo(user.work / "jax").git("rev-parse", ":/Change 3")
    earlier_steps = [(step["run"], step["verdict"]) for step in before["steps"]]
    assert [(step["run"], step["verdict"]) for step in after["steps"][: len(earlier_steps)]] == earlier_steps
    assert [step["why"] for step in after["steps"]].count("end") == 2


async def test_the_app_opens_as_it_was_left_and_shows_all_that_is_stored(user):
    async with using(internals.app(), "Run 2", size=(140, 40)) as person:
        assert person.app.theme == "team"
        assert person.app.current_theme.primary == "#AA3377"
        await person.presses("t", until="test_total")
        await person.presses("4", until="6  ✗ lost")
        await person.sees("2 passed, 1 skipped on cpu")
        await person.presses("2", until="team/jax@good")
        await person.presses("5", until="small")
        await person.presses("7", until="Change 3")
        await person.presses("8", until="2 passed")


async def test_the_tour_goes_on_where_it_was_left(user):
    # The practice project is the same everywhere, so the recording has only its recipe.
    recipe = user.home / "tours/1/recipe.toml"
    recipe_text = recipe.read_text()
    recipe.unlink()
    user.json(f"practice {recipe.parent}")
    recipe.write_text(recipe_text)
    async with using(internals.app(""), "Tour 3/") as person:
        assert person.app.recipe.jax == str(recipe.parent / "jax")


async def test_a_teams_walkthrough_goes_on_and_knows_its_screens_and_actions(user):
    async with using(internals.app(str(user.work / "walkthrough.toml")), "Find the runs") as person:
        await person.presses("4", until="Open the newest")
        await person.presses("enter", until="Go to its first error")
        await person.presses("e", until="Mend the sum")
