"""What a recipe is held against when no sides are given."""

import pytest

from tests.support.planning import recipe_of
from tests.support.repos import Repo, jax_files
from workbench.base.errors import BadInput
from workbench.engine.planning.planner import make_plan
from workbench.features.ab.base import base_of, with_fitting_jax
from workbench.features.ab.sides import laid_over

pytestmark = pytest.mark.process


def test_edits_picks_pull_requests_and_commits_each_have_their_base(home, machine, tmp_path):
    xla = Repo(tmp_path / "xla", {"a.cc": "1"})
    first = xla.head
    start = xla.commit("Second", {"a.cc": "2"})
    xla.git("checkout", "-qb", "request")
    xla.commit("Half", {"b.cc": "1"})
    xla.git("update-ref", "refs/pull/7/head", tip := xla.commit("Whole", {"b.cc": "2"}))
    xla.git("checkout", "-q", "main")
    xla.git("branch", "-qD", "request")
    head = xla.commit("Later", {"a.cc": "3"})
    jax = Repo(tmp_path / "jax", jax_files(pin=start))
    fitting = jax.head
    home.settings_file.write_text(f'jax_repo = "{jax}"\n')

    def sides(**flags):
        recipe = with_fitting_jax(recipe_of(backend="cpu", **flags))
        b = make_plan(home, recipe, "sources")
        base = base_of(home, b, lambda _message: None)
        a = make_plan(home, laid_over(recipe, base.settings), "sources")
        assert a.sources["jax"].commit == b.sources["jax"].commit == fitting
        assert a.sources["xla"].tree == xla.git("rev-parse", f"{a.sources['xla'].commit}^{{tree}}")
        return a.sources["xla"].commit, b.sources["xla"].commit, base.label_of_change.removeprefix("XLA ")[10:]

    assert sides(xla=f"{xla}@pr/7") == (start, tip, ", pr/7")
    assert sides(xla=xla) == (start, head, "")
    assert sides(xla=xla, cherry_pick=["xla:pr/7"]) == (head, head, " with xla:pr/7")
    xla.write({"a.cc": "mine"})
    assert sides(xla=xla) == (head, head, " with the edits")
    with pytest.raises(BadInput, match="first commit"):
        sides(xla=f"{xla}@{first}")
    with pytest.raises(BadInput, match="no change"):
        sides(build="none", prebuilt_version="0.10.2", command=["true"])
