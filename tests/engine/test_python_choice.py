"""With no Python named, a run takes one that its JAX does."""

import sys

import pytest

from tests.support.planning import messages, plan_for
from tests.support.repos import Repo, jax_files, maxtext_files
from tests.support.stand_ins import make_wheel, program, serve
from workbench.features.maxtext.model import MaxTextPlan

OWN = f"3.{sys.version_info.minor}"
NEXT = f"3.{sys.version_info.minor + 1}"
AFTER_NEXT = f"3.{sys.version_info.minor + 2}"


@pytest.fixture
def pythons(tmp_path, monkeypatch):
    """Installs Pythons on a machine that has only the workbench's own."""
    monkeypatch.setattr("workbench.adapters.host.pythons.uv_program", lambda: "false")
    monkeypatch.setenv("PYENV_ROOT", str(tmp_path / "pyenv"))
    return lambda version: program(tmp_path / f"pyenv/versions/{version}.0/bin/python", "")


def jax_that_needs(tmp_path, requirement):
    return Repo(tmp_path / "jax", jax_files(version="0.99.0") | {"setup.py": f"setup(python_requires='{requirement}')"})


def plan_of(home, jax, **flags):
    return plan_for(home, "install", jax=jax, backend="cpu", build="jax", wheel=flags.pop("jaxlib"), **flags)


@pytest.fixture
def jaxlib(tmp_path):
    return make_wheel(tmp_path, "jaxlib", "0.99.0")


def test_the_workbenchs_own_python_is_kept_where_it_will_do(home, tmp_path, pythons, jaxlib):
    pythons(NEXT)
    assert plan_of(home, jax_that_needs(tmp_path, ">=3.9"), jaxlib=jaxlib).env.base.version == OWN


def test_an_installed_python_comes_before_a_download(home, tmp_path, pythons, jaxlib):
    path = pythons(AFTER_NEXT)
    plan = plan_of(home, jax_that_needs(tmp_path, f">={NEXT}"), jaxlib=jaxlib)
    assert plan.env.base.path == str(path)
    assert plan.env.name == f"cpu-py{AFTER_NEXT}"
    assert plan.downloads == []


def test_a_missing_python_is_fetched_by_the_run(home, tmp_path, pythons, jaxlib):
    plan = plan_of(home, jax_that_needs(tmp_path, f">={NEXT}"), jaxlib=jaxlib)
    assert not plan.errors
    assert [download.specs for download in plan.downloads] == [(f"python={NEXT}",)]
    assert plan.env.base.path == f"{plan.downloads[0].folder}/bin/python"
    assert "fetches" in messages(plan, "python")


def test_maxtext_gets_a_python_that_it_takes(home, tmp_path, pythons, jaxlib):
    pythons(NEXT)
    pythons(AFTER_NEXT)
    maxtext = Repo(tmp_path / "maxtext", maxtext_files(python=f">={AFTER_NEXT}"))
    plan = plan_of(home, jax_that_needs(tmp_path, f">={NEXT}"), jaxlib=jaxlib, maxtext=maxtext)
    assert plan.env.base.version == AFTER_NEXT
    assert not plan.errors


def test_the_python_is_for_the_maxtext_release_that_goes_with_the_jax(home, tmp_path, pythons, monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path / "releases"))
    for release, jax, python in (("1", "0.10.0", NEXT), ("2", "0.11.0", AFTER_NEXT)):
        files = {path.removeprefix("src/"): text for path, text in maxtext_files(jax=jax).items()}
        make_wheel(tmp_path / "releases", "maxtext", release, files, extra_metadata=f"Requires-Python: >={python}\n")
    plan = plan_for(home, "install", backend="cpu", build="none", prebuilt_version="0.10.2", maxtext="auto")
    assert plan[MaxTextPlan].maxtext.title == "MaxText 1"
    assert plan.env.base.version == NEXT


def test_a_named_python_is_never_replaced(home, pythons):
    pythons("3.10")
    plan = plan_for(home, "install", backend="cpu", build="none", prebuilt_version="0.12.0", python="3.10")
    assert plan.env.base.version == "3.10"
    assert "error: This JAX takes Python 3.12" in messages(plan, "python")


def test_a_given_wheel_chooses_its_python(home, tmp_path, pythons):
    abi = f"cp{NEXT.replace('.', '')}"
    wheel = make_wheel(tmp_path, "jaxlib", "0.99.0", tag=f"{abi}-{abi}-linux_x86_64")
    assert plan_of(home, jax_that_needs(tmp_path, ">=3.9"), jaxlib=wheel).env.base.version == NEXT


def test_the_index_is_asked_about_a_release_that_is_new_to_us(home, tmp_path, pythons):
    pythons(NEXT)
    abi = f"cp{NEXT.replace('.', '')}"
    make_wheel(tmp_path / "index/jaxlib", "jaxlib", "0.99.0", tag=f"{abi}-none-any")
    make_wheel(tmp_path / "index/jaxlib", "jaxlib", "0.98.0")
    with serve(tmp_path / "index") as index:
        plan = plan_for(home, "install", backend="cpu", build="none", prebuilt_version="0.99.0", index_url=index)
    assert plan.env.base.version == NEXT
    assert not plan.errors
