"""A whole bisection with real Bazel."""

import psutil

from tests.support.command_line import wait_until
from workbench.base.settings import Home
from workbench.features.bisect.model import BisectionFolder


def test_it_finds_the_xla_commit_from_two_jax_commits_around_a_broken_one_and_across_a_kill(practice):
    question = ["bisect", "p", "--good=known-good", "--bad=known-bad", "--repeats=2"]
    practice(*question, "--detach")

    def half_way():
        """Return the bisection and its run's pid, once the cross-check is running."""
        # Its file is much cheaper to ask so often than the command.
        if all(trial.purpose != "cross-check" for trial in BisectionFolder(Home(practice.home), 1).study().trials):
            return None
        study = practice.json("bisection", 1)
        last = study["steps"][-1]
        if last["why"] != "cross-check" or last["is_done"]:
            return None
        worker = practice.json("show", last["run"])["pid"]
        return (study, worker) if worker else None

    before, worker = wait_until(half_way, 400)
    for pid in (before["pid"], worker):
        psutil.Process(pid).kill()
    assert wait_until(lambda: practice.json("bisection", 1)["status"] == "lost")

    found = practice.json(*question)
    culprit = practice.xla.git("rev-parse", "wrong-result")
    assert found["id"] == 1
    assert found["culprit"]["source"] == "xla"
    assert found["culprit"]["commit"] == culprit
    assert len(found["candidates"]) == 1
    finished = [step for step in before["steps"] if step["is_done"]]
    assert found["steps"][: len(finished)] == finished
    assert [step["why"] for step in found["steps"][len(finished) :]].count("end") == 0
    skipped = [step["point"]["xla"]["commit"] for step in found["steps"] if step["skipped"] == "does not build"]
    assert skipped == [practice.xla.git("rev-parse", "does-not-compile")]
    assert found["builds"] <= 10
    report = practice("bisection", 1).stdout
    assert "Sum: add two elements per step" in report
    assert "xla/runtime/reduce.cc | 2" in report
    assert "test_total" in report
    assert "workbench bisect --jax" in report
