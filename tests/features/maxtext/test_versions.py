"""Which MaxText, and which of the packages built on JAX, go with each JAX."""

import subprocess
import sys

import pytest

from tests.support.planning import recipe_of
from tests.support.repos import maxtext_files
from tests.support.stand_ins import make_wheel
from workbench.adapters.envs.choosing import choose_environment
from workbench.adapters.envs.environment import Environment
from workbench.adapters.envs.install import Installer
from workbench.adapters.host.tools import uv_program
from workbench.adapters.store.wheels import Store
from workbench.base.errors import NotReady
from workbench.base.process import PlainConsole
from workbench.base.storage import file_sha256
from workbench.features.maxtext.install import install_requirements
from workbench.features.maxtext.model import ChosenMaxText
from workbench.features.maxtext.releases import newest_release_for

LOCKED_FOR_JAX_1 = ChosenMaxText("MaxText", ["wb-layers>=1", "wb-tables>=1"], locked_jax="1")


@pytest.fixture
def links(tmp_path, monkeypatch):
    for version, oldest_jax in (("1", "1"), ("2", "1"), ("3", "3"), ("4", "9")):
        make_wheel(tmp_path / "links", "wb-layers", version, requires=[f"jax>={oldest_jax}"])
        make_wheel(tmp_path / "links", "wb-tables", version, requires=['jax; extra == "test"', "wb-layers"])
    monkeypatch.setenv("UV_OFFLINE", "1")
    return tmp_path / "links"


def install(home, links, jax, **flags):
    """Return the versions of wb-layers, which is built on JAX, and of wb-tables, which is not."""
    environment = Environment(home, choose_environment(home, recipe_of(**flags).env_request))
    installer = Installer(environment, PlainConsole(print), [links.as_uri()])
    wheel, store = make_wheel(links.with_name("built"), "jax", jax), Store(home)
    installer.install([store.use(store.add(file_sha256(wheel), "jax", wheel, {}, run=1), "built")], 1)
    install_requirements(installer, LOCKED_FOR_JAX_1)
    packages = environment.packages()
    assert packages["jax"].version == jax
    return packages["wb-layers"].version, packages["wb-tables"].version


def pip_install(python, links, *wanted):
    argv = [uv_program(), "pip", "install", "-q", "--no-deps", "--python", python, "--find-links", links, *wanted]
    subprocess.run(argv, check=True)


def test_packages_built_on_jax_follow_it_up_and_back_and_the_rest_stay_locked(home, links):
    found = [install(home, links, jax) for jax in ("3", "2", "1", "3")]
    assert found == [("3", "1"), ("2", "1"), ("1", "1"), ("3", "1")]
    pip_install(choose_environment(home, recipe_of().env_request).python, links, "wb-layers==2")
    assert install(home, links, "3") == ("2", "1")


def test_in_the_users_own_environment_only_what_we_add_is_chosen(home, tmp_path, links, capsys):
    for name in ("empty", "filled"):
        subprocess.run([uv_program(), "venv", "-q", "--python", sys.executable, tmp_path / name], check=True)
    pip_install(tmp_path / "filled", links, "wb-layers==1")
    assert install(home, links, "3", into=tmp_path / "empty") == ("3", "1")
    assert install(home, links, "3", into=tmp_path / "filled") == ("1", "1")
    assert "wb-layers may not go with JAX 3" in capsys.readouterr().out


def test_the_release_is_the_newest_whose_own_wheel_takes_the_jax(home, tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path / "releases"))
    with pytest.raises(NotReady, match="could not be listed"):
        newest_release_for(home, "0.50", print)
    for release, jax in (("7.9", "0.40"), ("7.10", "0.50"), ("8.0", "0.50.0.1")):
        files = {path.removeprefix("src/"): text for path, text in maxtext_files(jax=jax).items()}
        make_wheel(tmp_path / "releases", "maxtext", release, files)
    assert [newest_release_for(home, jax, print) for jax in ("0.60", "0.50", "0.41")] == ["8.0", "7.10", "7.9"]
    # With no index and no list, the releases that were fetched still serve.
    monkeypatch.delenv("PIP_FIND_LINKS")
    (home.data / "maxtext/releases.txt").unlink()
    assert newest_release_for(home, "0.50", print) == "7.10"
