import os
import threading

import pytest

from tests.support.planning import plan_for
from tests.support.repos import Repo, jax_files
from workbench.base.errors import Cancelled, NotReady
from workbench.base.preview import Previews
from workbench.features.wheels.model import WheelsPlan

pytestmark = pytest.mark.usefixtures("machine")


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def jax(tmp_path):
    return Repo(tmp_path / "jax", jax_files())


@pytest.mark.parametrize("has_planned_before", [False, True])
def test_a_preview_gives_the_real_plan_and_changes_no_file(home, tmp_path, jax, has_planned_before):
    xla = Repo(tmp_path / "xla", {"xla/a.cc": "old\n", "xla/b.cc": "b\n"})
    flags = {"jax": jax.path, "xla": xla.path, "backend": "offline", "gfx": "gfx942"}
    if has_planned_before:
        plan_for(home, **flags)
    xla.write({"xla/a.cc": "edited\n"})
    before = files_in(tmp_path)

    preview = Previews().run(lambda: plan_for(home, **flags))

    assert files_in(tmp_path) == before
    real = plan_for(home, **flags)
    assert preview.sources["xla"].edited
    assert preview.sources == real.sources
    assert preview.steps == real.steps
    assert preview[WheelsPlan].wheels == real[WheelsPlan].wheels


def test_a_preview_clones_nothing_and_says_what_would(home, jax):
    with pytest.raises(NotReady, match="has to be fetched first"):
        Previews().run(lambda: plan_for(home, jax=f"{jax.path.as_uri()}@main"))
    assert list(home.repos.iterdir()) == []


def test_a_preview_takes_a_stale_clone_as_it_is(home, jax):
    source = f"{jax.path.as_uri()}@main"
    fetched = plan_for(home, "build", jax=source).sources["jax"].commit
    jax.git("commit", "--allow-empty", "-m", "Newer")
    os.utime(next(home.repos.glob("*.git/fetched")), (0, 0))
    assert Previews().run(lambda: plan_for(home, "build", jax=source)).sources["jax"].commit == fetched
    assert plan_for(home, "build", jax=source).sources["jax"].commit != fetched


def test_a_preview_downloads_no_maxtext(home):
    flags = {"build": "none", "prebuilt_version": "0.10.2", "backend": "cpu", "maxtext": "auto"}
    with pytest.raises(NotReady, match="MaxText has to be fetched"):
        Previews().run(lambda: plan_for(home, **flags))


def test_a_superseded_preview_stops_before_its_next_command(home, jax):
    previews = Previews()

    def supersede_and_plan():
        newer = threading.Thread(target=previews.run, args=[lambda: None])
        newer.start()
        newer.join()
        plan_for(home, jax=jax.path)

    with pytest.raises(Cancelled):
        previews.run(supersede_and_plan)
    assert previews.run(lambda: plan_for(home, "build", jax=jax.path)).sources["jax"]
