"""A record that is damaged, unreadable or of a newer format stops nothing, and costs nothing that it might need."""

import os

import pytest

from tests.support.planning import recipe_of
from tests.support.records import add_run, add_wheel, make_newer
from tests.support.repos import Repo, jax_files
from tests.support.user import using
from workbench.adapters.envs.choosing import choose_environment
from workbench.adapters.envs.environment import Environment
from workbench.adapters.store.wheels import Store
from workbench.base.storage import try_lock
from workbench.features.environments.cleanup import clean_up
from workbench.features.environments.report import describe_cleanup
from workbench.tui.app import WorkbenchApp
from workbench.tui.state import AppState, load_state, save_state


def replacing(old, new):
    return lambda file: file.write_text(file.read_text().replace(old, new, 1))


DAMAGE = {
    "newer": make_newer,
    "cut off": lambda file: os.truncate(file, 40),
    "deep": replacing("{", '{"more":' + "[" * 5000),
    "deep and closed": replacing("{", '{"more":' + "[" * 500_000 + "]" * 500_000 + ","),
    "a long number": replacing('"id":', '"id":' + "9" * 5000),
    "a time past all calendars": replacing('"seconds":0.0', '"seconds":1e308'),
    "a count past all floats": replacing('"build":null', '"build":{"cache_hits":' + "9" * 400 + "}"),
    "a variable without a value": replacing('"recipe":{', '"recipe":{"set_env":["A"]'),
    "an unknown status": replacing('"passed"', '"paused"'),
    "Latin-1": lambda file: file.write_bytes(file.read_bytes().replace(b"build", b"b\xfcild")),
    "a folder": lambda file: (file.unlink(), file.mkdir()),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_each_kind_of_damage_is_named(home, damage):
    folder = add_run(home)
    assert folder.problem() is None
    DAMAGE[damage](folder.record_file)
    assert folder.read() is None
    assert str(folder.record_file) in folder.problem().message


def test_commands_go_on_beside_a_newer_record(cli, home, machine, tmp_path):
    add_run(home)
    make_newer(add_run(home).record_file)
    rows = cli("runs").stdout.splitlines()[1:]
    assert [row.split()[:3] for row in rows] == [["2", "!", "unreadable"], ["1", "✓", "passed"]]
    listed = cli("runs", "--json")
    assert '"id": 1' in listed.stdout and '"id": 2' not in listed.stdout
    assert listed.stderr.startswith(f"warning: {home.runs}/2/run.json was written by a newer workbench")
    # Run 1 must not pass for the last run.
    assert "newer workbench" in cli("wait", "last", code=1).stderr
    assert "the log of run 2" in cli("logs", 2).stdout
    assert "the log of run 2" in cli("explain", 2).stdout
    cli("gc")
    jax = Repo(tmp_path / "jax", jax_files())
    assert cli.json("run", "--jax", jax, "--build=pjrt", "--until=build", "--skip-check=disk,memory")["id"] == 3


def stored(home):
    return sorted(path.name for path in home.store.iterdir())


def test_gc_leaves_the_wheels_that_an_unreadable_run_names(home):
    used, _unused = add_wheel(home, "used"), add_wheel(home, "unused")
    make_newer(add_run(home, wheels=[used]).record_file)
    assert "run 1, whose record can't be read" in describe_cleanup(clean_up(home, 0))
    assert stored(home) == [used.key]


def test_gc_leaves_everything_while_an_unreadable_run_has_a_worker(home):
    wheel, folder = add_wheel(home, "any"), add_run(home, status="running")
    (cached := home.build / "disk-cache/entry").parent.mkdir(parents=True)
    cached.write_text("compiled")
    os.truncate(folder.record_file, 0)
    lock = try_lock(folder.lock)
    assert clean_up(home, 0).remove == []
    os.close(lock)
    os.utime(folder.lock, (0, 0))
    clean_up(home, 0)
    assert wheel.key not in stored(home) and not cached.exists()


def test_an_unreadable_environment_or_wheel_is_a_warning_and_keeps_its_wheels(cli, home):
    held, newer = add_wheel(home, "held"), add_wheel(home, "newer")
    make_newer(home.store / newer.key / "entry.json")
    environment = Environment(home, choose_environment(home, recipe_of(env="mine").env_request))
    environment.update(wheels=[held])
    make_newer(environment.folder / "env.json")
    assert "mine/env.json was written by a newer" in cli("envs", "--json").stderr
    assert "entry.json was written by a newer" in cli("wheels", "--json").stderr
    assert cli.json("gc", "--limit=0")["remove"] == []
    (environment.folder / "env.json").unlink()
    clean_up(home, 0)
    assert stored(home) == [newer.key]
    assert Store(home).entries() == []


def test_a_newer_state_of_the_app_is_not_written_over(home):
    save_state(home, AppState(theme="light"))
    make_newer(file := home.data / "app.json")
    before = file.read_text()
    assert load_state(home) == AppState()
    save_state(home, AppState())
    assert file.read_text() == before


async def test_the_app_shows_an_unreadable_run_as_one_row(home):
    add_run(home)
    make_newer(add_run(home).record_file)
    save_state(home, AppState(recipe=recipe_of(), screen="runs", open_run=2))
    async with using(
        WorkbenchApp(home), "2  ! unreadable  run.json was written by a newer workbench", (180, 24)
    ) as user:
        await user.sees("1  ✓ passed")
        await user.presses("enter", until="Upgrade this one")
        await user.presses("j", "enter", until="the log of run 1")


async def test_an_offline_pass_has_its_own_mark_in_every_list(cli, home):
    add_run(home)
    add_run(home, executed=False)
    rows = cli("runs").stdout.splitlines()[1:]
    assert [row.split()[:3] for row in rows] == [["2", "◇", "passed"], ["1", "✓", "passed"]]
    save_state(home, AppState(recipe=recipe_of(), screen="runs"))
    async with using(WorkbenchApp(home), "2 ◇ offline: compiled") as user:
        await user.presses("4", until="2 ◇ passed")
        await user.sees("1 ✓ passed")
