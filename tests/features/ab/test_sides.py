"""The recipes of the sides and of their runs, and the questions that are refused."""

import pytest

from tests.support.planning import recipe_of
from workbench.base.errors import BadInput
from workbench.engine.recipe.writing import as_command
from workbench.features.ab.model import Purpose
from workbench.features.ab.service import start_experiment
from workbench.features.ab.sides import side_recipe, trial_recipe


def test_a_side_adds_to_the_variables_and_replaces_other_lists(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    recipe = recipe_of(
        set_env=["BOTH=1"],
        xla_flag=["--xla_old"],
        a=["xla-flag=", "command=python 'a b.py'"],
        b=["set_env=XLA_FLAGS=--xla_x --xla_y", "--xla-flag=--xla_one", "xla_flag=--xla_two", "hlo=b.hlo"],
    )
    monkeypatch.chdir("/")
    a, b = (side_recipe(recipe, side) for side in "ab")
    assert (a.xla_flag, a.value("command"), a.value("command_dir")) == ([], ["python", "a b.py"], str(tmp_path))
    assert b.variables() == {"BOTH": "1", "XLA_FLAGS": "--xla_x --xla_y"}
    assert (b.xla_flag, b.value("hlo")) == (["--xla_one", "--xla_two"], str(tmp_path / "b.hlo"))


def test_a_release_stands_for_its_published_wheels_unless_some_are_to_be_built():
    sides = {"a": ["prebuilt_version=0.11.0"], "xla": "o/xla@main"}
    assert side_recipe(recipe_of(**sides), "a").chosen_values() == {"build": ["none"], "prebuilt_version": "0.11.0"}
    assert side_recipe(recipe_of(**sides, build="pjrt"), "a").xla == "o/xla@main"


def test_only_the_first_run_has_the_debug_switches_and_no_run_has_a_shared_cache():
    recipe = recipe_of(command=["train"], xla_log="all=1", dump_passes="fusion", fresh=True)
    first, timed = (trial_recipe(recipe, "a", [], purpose) for purpose in (Purpose.FIRST, Purpose.TIMED))
    assert (first.profile, first.dump_passes, first.xla_log) == (True, "fusion", ["all=1"])
    assert set(timed.chosen_values()) == {"command", "command_dir", "set_env"}
    for variables in (first.variables(), timed.variables()):
        assert (variables["JAX_ENABLE_COMPILATION_CACHE"], variables["M_JAX_CACHE_DIR"]) == ("false", "")
        assert variables["MIOPEN_USER_DB_PATH"].startswith("{run folder}/")


def test_the_metric_belongs_to_an_ab_and_to_a_bisection_and_not_to_a_run():
    recipe = recipe_of(metric="took (.*)", same_within=0.5, good="v1")
    assert as_command("ab", recipe, "test") == "workbench ab '--metric=took (.*)' --same-within=0.5"
    assert "--metric" in as_command("bisect", recipe, "test")
    assert as_command("run", recipe, "test") == "workbench run"


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ({"a": ["0.11.0"]}, "not KEY=VALUE"),
        ({"a": ["prebuilt=1"]}, "Did you mean prebuilt_version"),
        ({"a": ["XLA_FLAGS=--xla_x"]}, "set_env=XLA_FLAGS=--xla_x"),
        ({"b": ["pairs=3"]}, "can't differ"),
        ({"b": ["backend=gpu"]}, "backend can't be"),
        ({"same_within": "many"}, "percentage"),
        ({"b": ["command=true"]}, "one kind of workload"),
        ({"b": ["backend=offline"]}, "offline, or neither"),
        ({"higher_is_better": True}, "no time"),
        ({"backend": "offline", "metric": "x"}, "nothing runs"),
        ({"metric": "step-time"}, "MaxText or from a command"),
        ({"b": ["xla_flag=--xla_gpu_per_fusion_autotune_cache_dir=/c"]}, "lucky autotuning"),
        ({"set_env": ["XLA_FLAGS=--xla_gpu_kernel_cache_file=/c"]}, "lucky autotuning"),
    ],
)
def test_a_question_without_an_honest_answer_is_refused_at_once(home, flags, said):
    with pytest.raises(BadInput, match=said):
        start_experiment(home, recipe_of(**flags), "test")
