"""The app goes on following runs after an error of the filesystem, and while Slurm is slow."""

import errno
import os

from tests.support.planning import recipe_of
from tests.support.records import add_run
from tests.support.stand_ins import program
from tests.support.user import on_tab, using
from tests.tui.staged_why import add_experiment
from workbench.adapters.logs.logfile import LogFile
from workbench.base.storage import save, try_lock
from workbench.features.slurm.jobs import SlurmJob, Submission
from workbench.tui.app import WorkbenchApp
from workbench.tui.monitor import Monitor
from workbench.tui.state import AppState, save_state


def app_on_runs(home, **state):
    save_state(home, AppState(recipe=recipe_of(), screen="runs", **state))
    return WorkbenchApp(home)


async def test_runs_are_followed_again_once_their_folder_is_back(home):
    add_run(home)
    async with on_tab(app_on_runs(home), "4", "1 ✓ passed") as user:
        home.runs.rename(home.data / "away")
        home.runs.touch()
        await user.sees("Not a directory")
        home.runs.unlink()
        (home.data / "away").rename(home.runs)
        add_run(home, status="failed")
        await user.sees("2 ✗ failed")


def test_the_end_of_a_run_is_told_though_its_record_could_not_be_read_for_a_while(home):
    folder, monitor = add_run(home, status="running"), Monitor(home)
    lock = try_lock(folder.lock)
    (record,) = monitor.look().live
    os.truncate(folder.record_file, 0)
    assert monitor.look().ended == []
    record.status = "passed"
    folder.write(record)
    os.close(lock)
    assert monitor.look().ended == [record]


def test_the_end_of_a_study_is_told_once_with_its_answer(home):
    monitor = Monitor(home)
    monitor.look()
    add_experiment(home, recipe_of())
    add_run(home, study="experiment 1")
    (line,) = monitor.look().studies
    assert line.startswith("Experiment 1: B is slower: +8.")
    assert monitor.look().studies == []


async def test_a_log_is_followed_again_after_an_error(home, monkeypatch):
    def stale(*_):
        raise OSError(errno.ESTALE, "Stale file handle")

    folder = add_run(home)
    async with using(app_on_runs(home, open_run=1), "the log of run 1") as user:
        with monkeypatch.context() as patch, folder.log.open("a") as log:
            patch.setattr(LogFile, "count_lines", stale)
            print("one more line", file=log, flush=True)
            await user.sees("Stale file handle")
        await user.sees("one more line")


async def test_keys_work_while_squeue_hangs_and_it_is_asked_once(home, tmp_path, monkeypatch):
    asked, go_on = tmp_path / "asked", tmp_path / "go-on"
    script = f"echo >>{asked}; while [ ! -e {go_on} ]; do sleep 0.05; done; echo 'TIMEOUT|TimeLimit|gpu'"
    program(tmp_path / "bin/squeue", script)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    folder = add_run(home, status="queued", recipe=recipe_of(slurm="yes"))
    save(folder.path / "slurm.json", Submission(jobs=[SlurmJob("987654", "build")]))
    try:
        async with on_tab(app_on_runs(home), "4", "1 ○ queued") as user:
            await user.presses("enter", until="Slurm job 987654 (asking Slurm)")
            await user.presses("escape", "question_mark", until="Open this run")
            await user.presses("escape", "enter", until="the log of run 1")
            go_on.touch()
            await user.sees("Slurm ended job 987654 at its time limit")
    finally:
        go_on.touch()
    assert asked.read_text() == "\n"
