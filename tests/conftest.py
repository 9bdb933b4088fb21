import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.command_line import CommandLine
from tests.support.stand_ins import StandInMachine
from workbench.host.tools import uv_program
from workbench.runs.slot import stop_server
from workbench.settings import Home

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")
_MACHINE_VARIABLES = ("ROCM_", "ROCR_", "HIP_", "HSA_", "CUDA_", "XLA_", "JAX_", "SLURM_", "NO_COLOR")


@pytest.fixture(autouse=True, scope="session")
def neutral_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(_MACHINE_VARIABLES):
                patch.delenv(name)
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        patch.setenv("WORKBENCH_HOME", str(tmp_path_factory.mktemp("unused-home")))
        patch.setenv("UV_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "uv-cache"))
        patch.setenv("no_proxy", "127.0.0.1," + os.environ.get("no_proxy", ""))
        patch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
        for role in ("AUTHOR", "COMMITTER"):
            patch.setenv(f"GIT_{role}_NAME", "Test")
            patch.setenv(f"GIT_{role}_EMAIL", "test@example.invalid")
        yield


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


@pytest.fixture(scope="session")
def jax_python(tmp_path_factory):
    """A Python with the real jax and pytest."""
    venv = tmp_path_factory.mktemp("jax") / "venv"
    subprocess.run([uv_program(), "venv", "-q", "--python", sys.executable, venv], check=True)
    subprocess.run([uv_program(), "pip", "install", "-q", "--python", venv, "jax==0.10.2", "pytest"], check=True)
    return str(venv / "bin/python")


@pytest.fixture(scope="session")
def warm_home(tmp_path_factory):
    """One home for all the tests that use real Bazel, so that they share its download and its server."""
    root = tmp_path_factory.mktemp("warm")
    yield root
    for pid_file in Path(root).glob("cache/build/slots/*/*/server/server.pid.txt"):
        stop_server(pid_file.parent.parent)
