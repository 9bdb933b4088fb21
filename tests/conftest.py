import os
import subprocess
import sys

import pytest
from hypothesis import settings

from tests.support.bazel import empty_home, kill_servers, user_folder_with_bazelrc
from tests.support.command_line import CommandLine, need
from tests.support.downloads import (
    JAX_VERSION,
    QUICK_VERSIONS,
    UV_CACHE,
    fetch_downloads,
    forget_local_wheels,
    keep_bytecode,
)
from tests.support.practice import Practice, lend_downloads
from tests.support.stand_ins import STAND_IN_JAX, StandInMachine, make_wheel
from tests.support.terminal import Terminal
from tests.support.tiers import USUAL_TIERS, sort_slowest_first, tier_of
from workbench.adapters.host.tools import base_python, uv_program
from workbench.base.settings import Home
from workbench.registry import install_features

install_features()
settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")
_MACHINE_VARIABLES = ("ROCM_", "ROCR_", "HIP_", "HSA_", "CUDA_", "XLA_", "JAX_", "SLURM_", "NO_COLOR")


def git_settings_without_github(folder):
    """Lead GitHub's addresses to an empty folder, for the tests that make a home or write settings of their own."""
    settings = folder / "config"
    settings.write_text(f'[url "{folder.as_uri()}/"]\ninsteadOf = https://github.com/\ninsteadOf = git@github.com:\n')
    return settings


def path_without_pyenv_shims():
    """Return the PATH with this Python in place of pyenv's shims, which make each search for a Python take 0.5 s."""
    folders = os.environ["PATH"].split(":")
    own = os.path.dirname(base_python())
    return ":".join(own if folder.endswith("pyenv/shims") else folder for folder in folders)


@pytest.fixture(autouse=True, scope="session")
def neutral_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(_MACHINE_VARIABLES):
                patch.delenv(name)
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        patch.setenv("PATH", path_without_pyenv_shims())
        patch.setenv("WORKBENCH_HOME", str(tmp_path_factory.mktemp("unused-home")))
        # NumPy's idle threads would spin for a tenth of a second in each process that imports JAX.
        patch.setenv("OPENBLAS_NUM_THREADS", "1")
        patch.setenv("UV_CACHE_DIR", str(UV_CACHE))
        patch.setenv("UV_OVERRIDE", str(QUICK_VERSIONS))
        patch.setenv("no_proxy", "127.0.0.1," + os.environ.get("no_proxy", ""))
        patch.setenv("GIT_CONFIG_GLOBAL", str(git_settings_without_github(tmp_path_factory.mktemp("git"))))
        for role in ("AUTHOR", "COMMITTER"):
            patch.setenv(f"GIT_{role}_NAME", "Test")
            patch.setenv(f"GIT_{role}_EMAIL", "test@example.invalid")
        yield
    forget_local_wheels()


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("WORKBENCH_HOME", str(tmp_path / "home"))
    home = Home()
    home.create()
    # No test may reach GitHub, even by a default.
    nowhere = (tmp_path / "nowhere").as_uri()
    names = ("jax-ml/jax", "ROCm/jax", "ROCm/rocm-jax", "openxla/xla", "ROCm/xla")
    home.settings_file.write_text("[repositories]\n" + "".join(f'"{name}" = "{nowhere}/{name}"\n' for name in names))
    return home


@pytest.fixture
def cli(home, tmp_path):
    return CommandLine(home.root, tmp_path)


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """A healthy machine with one MI300X, which a test can then break."""
    return StandInMachine(tmp_path / "machine", monkeypatch)


def make_venv(folder, *packages):
    """Install `packages` in a new environment, and return its Python."""
    subprocess.run([uv_program(), "venv", "-q", "--python", sys.executable, folder], check=True)
    subprocess.run([uv_program(), "pip", "install", "-q", "--python", folder, *packages], check=True)
    return str(folder / "bin/python")


@pytest.fixture(scope="session")
def jax_python(tmp_path_factory):
    """A Python with the real jax and pytest."""
    return make_venv(tmp_path_factory.mktemp("jax") / "venv", f"jax=={JAX_VERSION}", "pytest")


@pytest.fixture(scope="session")
def stand_in_python(tmp_path_factory):
    """A Python with pytest, and a stand-in for jax that imports at once."""
    folder = tmp_path_factory.mktemp("stand-in")
    jax = make_wheel(folder, "jax", JAX_VERSION, {"jax/__init__.py": STAND_IN_JAX})
    return make_venv(folder / "venv", jax, "pytest")


@pytest.fixture(scope="session")
def downloads():
    """A home with Bazel and the published wheels. Tests only read it, through `lend_downloads`."""
    return fetch_downloads()


@pytest.fixture(scope="session")
def user_folder(tmp_path_factory):
    return user_folder_with_bazelrc(tmp_path_factory.mktemp("user"))


@pytest.fixture(scope="module")
def quick_bazel(user_folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(user_folder))
        yield


@pytest.fixture(scope="session")
def shared_home(downloads, tmp_path_factory):
    root = lend_downloads(downloads, tmp_path_factory.mktemp("warm"))
    yield root
    kill_servers(root)


@pytest.fixture(scope="module")
def warm_home(shared_home, downloads, quick_bazel):
    """One home for a file's tests that use real Bazel. Of earlier files, only Bazel's server and caches are left."""
    yield shared_home
    keep_bytecode(shared_home)
    empty_home(shared_home, downloads)


@pytest.fixture
def practice(warm_home, tmp_path):
    return Practice(warm_home, tmp_path)


def pytest_configure(config):
    is_given_no_path = config.args_source == pytest.Config.ArgsSource.TESTPATHS
    if is_given_no_path and not config.option.markexpr and not config.option.keyword:
        config.option.markexpr = USUAL_TIERS


def pytest_report_header(config):
    if config.option.markexpr == USUAL_TIERS:
        return "tiers: the quick one, and one real run. For every test: pytest tests"
    return None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        item.add_marker(tier_of(item))
    sort_slowest_first(items)


@pytest.fixture
def terminal(tmp_path_factory):
    """tmux at 80x24, and an empty home."""
    need("tmux")
    folder = tmp_path_factory.mktemp("t")
    terminal = Terminal(folder / "s", CommandLine(folder / "home", folder))
    yield terminal
    terminal.close()
    kill_servers(folder / "home")
