"""The runs of a bisection or a matrix get a Python that their JAX takes."""

import sys
from pathlib import Path

import pytest

from tests.support.planning import recipe_of
from tests.support.repos import Repo, jax_files
from tests.support.stand_ins import make_wheel, program
from workbench.adapters.envs.environment import Environment, is_for_studies
from workbench.engine.studies import environments
from workbench.engine.studies.environments import plan_for_study
from workbench.features.bisect import service as control
from workbench.features.matrix.cells import cell_recipe

OWN = f"3.{sys.version_info.minor}"
NEXT = f"3.{sys.version_info.minor + 1}"


@pytest.fixture
def install_python(tmp_path, monkeypatch):
    """Installs a Python on a machine that has only the workbench's own."""
    monkeypatch.setattr("workbench.adapters.host.pythons.uv_program", lambda: "false")
    monkeypatch.setenv("PYENV_ROOT", str(tmp_path / "pyenv"))
    return lambda version: program(tmp_path / f"pyenv/versions/{version}.0/bin/python", "")


@pytest.fixture
def jax(tmp_path):
    """`main~1` takes any Python, and `main` needs a newer one than the workbench's."""
    repo = Repo(tmp_path / "jax", jax_files(version="0.99.0"))
    repo.commit("Drop a Python", {"setup.py": f"setup(python_requires='>={NEXT}')"})
    return repo


@pytest.fixture
def flags(tmp_path):
    return {"backend": "cpu", "build": "jax", "wheel": make_wheel(tmp_path, "jaxlib", "0.99.0"), "skip_check": "disk"}


def environment_made_by(home, recipe):
    plan = plan_for_study(home, recipe, "install")
    Environment(home, plan.env).update()
    assert is_for_studies(plan.env.name)
    return plan.env


def test_an_earlier_studys_python_does_not_bind_the_next(home, install_python, jax, flags):
    install_python(NEXT)
    assert environment_made_by(home, recipe_of(jax=f"{jax}@main~1", **flags)).base.version == OWN
    assert environment_made_by(home, recipe_of(jax=f"{jax}@main", **flags)).base.version == NEXT


def test_a_slurm_cell_has_an_environment_of_its_own_for_each_python(home, install_python, jax, flags):
    def environment_of(ref, target):
        cell = cell_recipe(recipe_of(jax=f"{jax}@{ref}", slurm=True, **flags), {"gfx": target})
        return environment_made_by(home, cell)

    install_python(NEXT)
    old, new, other = (
        environment_of("main~1", "gfx942"),
        environment_of("main", "gfx942"),
        environment_of("main", "gfx950"),
    )
    assert [spec.base.version for spec in (old, new, other)] == [OWN, NEXT, NEXT]
    assert len({old.name, new.name, other.name}) == 3


@pytest.mark.parametrize("is_installed", [True, False])
def test_both_ends_of_a_bisection_get_one_python(home, install_python, jax, flags, monkeypatch, is_installed):
    fetched, started = [], []

    def fetch(_home, downloads, _console):
        for download in downloads:
            fetched.append(Path(download.folder).name)
            install_python(NEXT)

    if is_installed:
        install_python(NEXT)
    monkeypatch.setattr(environments, "fetch_tools", fetch)
    monkeypatch.setattr(control, "start_driver", lambda _, bisection: started.append(bisection))
    control.start_bisection(home, recipe_of(jax=jax, good="main~1", bad="main", **flags), "install")
    assert started[0].recipe.python == NEXT
    assert fetched == ([] if is_installed else [f"python-{NEXT}"])
