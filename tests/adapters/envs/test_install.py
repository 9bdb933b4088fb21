import subprocess
import sys

import pytest

from tests.support.planning import recipe_of
from tests.support.stand_ins import make_wheel
from workbench.adapters.envs.choosing import choose_environment
from workbench.adapters.envs.environment import Environment
from workbench.adapters.envs.install import Installer
from workbench.adapters.envs.smoke import SCRIPT, smoke_failure
from workbench.adapters.host.tools import uv_program
from workbench.adapters.store.wheels import Store
from workbench.adapters.wheels.metadata import applicable
from workbench.base.errors import BadInput, WorkbenchError
from workbench.base.process import PlainConsole
from workbench.base.storage import file_sha256
from workbench.engine.runs import switch

CONSOLE = PlainConsole(print)


def stored(home, tmp_path, name, text="", requires=()):
    wheel = make_wheel(tmp_path / "built", name, "1", {f"{name.replace('-', '_')}.py": text}, requires)
    return Store(home).use(Store(home).add(file_sha256(wheel), name.rpartition("-")[2], wheel, {}, run=1), "built")


def versions(environment):
    return {name: found.version for name, found in environment.packages().items()}


def jaxlib_file(environment):
    return environment.packages()["jaxlib"].info.with_name("jaxlib.py")


@pytest.fixture
def theirs(home, tmp_path, monkeypatch):
    """The user's own environment, with an old plugin in it, and newer packages within reach."""
    venv, links = tmp_path / "their venv", tmp_path / "links"
    old = [make_wheel(links, name, "1") for name in ("wb-numbers", "jax-rocm60-pjrt", "jax-rocm60-plugin", "wb-other")]
    make_wheel(links, "wb-numbers", "2")
    make_wheel(links, "wb-missing", "1", requires=["wb-numbers"])
    subprocess.run([uv_program(), "venv", "-q", "--python", sys.executable, venv], check=True)
    subprocess.run([uv_program(), "pip", "install", "-q", "--python", venv, *old], check=True)
    monkeypatch.setenv("UV_OFFLINE", "1")
    return Installer(
        Environment(home, choose_environment(home, recipe_of(into=venv).env_request)), CONSOLE, [links.as_uri()]
    )


def test_into_upgrades_nothing_and_removes_old_rocm_packages(home, tmp_path, theirs):
    wheels = [
        stored(home, tmp_path, "jaxlib", requires=["wb-numbers", "wb-missing"]),
        stored(home, tmp_path, "jax-rocm7-pjrt"),
    ]
    theirs.install(wheels, 1)
    assert versions(theirs.environment) == dict.fromkeys(
        ["wb-numbers", "wb-other", "wb-missing", "jaxlib", "jax-rocm7-pjrt"], "1"
    )
    theirs.install_missing(applicable(["wb-numbers>=2"], "3.11"), essential=False)
    assert versions(theirs.environment)["wb-numbers"] == "1"


def test_into_changes_nothing_when_a_dependency_is_too_old(home, tmp_path, theirs):
    before = versions(theirs.environment)
    with pytest.raises(WorkbenchError, match="wb-numbers>=2 is needed"):
        theirs.install([stored(home, tmp_path, "jaxlib", requires=["wb-numbers>=2"])], 1)
    assert versions(theirs.environment) == before


def test_a_rebuild_of_the_same_version_is_installed_restored_and_rolled_back(home, tmp_path):
    environment = Environment(home, choose_environment(home, recipe_of(env="mine").env_request))
    first, second = (stored(home, tmp_path, "jaxlib", text) for text in ("first", "second"))
    for wheel, text in ((first, "first"), (second, "second")):
        Installer(environment, CONSOLE).install([wheel], 1)
        assert jaxlib_file(environment).read_text() == text

    jaxlib_file(environment).write_text("edited in place, and so in uv's cache too")
    Installer(environment, CONSOLE).install([second], 2)
    assert jaxlib_file(environment).read_text() == "second"

    switch.roll_back(environment, CONSOLE)
    assert jaxlib_file(environment).read_text() == "first"
    assert environment.state.previous == [second]
    with pytest.raises(BadInput, match="has Python"):
        choose_environment(home, recipe_of(env="mine", python="3.99").env_request)


def smoke(python, backend, **variables):
    done = subprocess.run(
        [python, SCRIPT, backend], env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    return smoke_failure(done.stdout, done.returncode)


def test_the_smoke_test_passes_and_reduces_across_devices(jax_python):
    assert smoke(jax_python, "cpu", JAX_NUM_CPU_DEVICES="2") is None


@pytest.mark.parametrize(
    ("backend", "variables", "expected"),
    [
        ("rocm", {}, "'devices': JAX runs on cpu, not on rocm"),
        ("cpu", {"XLA_FLAGS": "--xla_no_such_flag=1"}, "Unknown flag in XLA_FLAGS"),
    ],
)
def test_the_smoke_test_names_the_step_and_the_cause(jax_python, backend, variables, expected):
    assert expected in smoke(jax_python, backend, **variables).message


def test_the_smoke_test_compares_with_numpy(jax_python, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import jax.numpy as jnp\njnp.tanh = jnp.sin\n")
    assert "'elementwise': the result differs" in smoke(jax_python, "cpu", PYTHONPATH=str(tmp_path)).message


def test_a_smoke_test_that_dies_or_hangs_names_its_step():
    assert "'matmul': it ended with signal SIGABRT" in smoke_failure("smoke step: matmul\n", -6).message
    assert "'convolution': no answer" in smoke_failure("smoke step: convolution\n", None).message
    assert smoke_failure("smoke step: devices\n", 0) is not None
