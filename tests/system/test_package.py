"""The workbench as users install it: outside the checkout, from a wheel and from a git URL."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.repos import Repo, git
from workbench.adapters.host.pythons import find_python
from workbench.adapters.host.tools import uv_program
from workbench.base.settings import Home

ROOT = Path(__file__).parents[2]
OPEN_WITH_THEMES = "from workbench.tui.app import *; print(*sorted(WorkbenchApp(Home()).available_themes))"
# The other ten are slow: WORKBENCH_TEST_ALL=1 adds them.
WAYS = [("pip", "wheel", "3.11"), ("uv", "git", "3.13")]
if os.environ.get("WORKBENCH_TEST_ALL"):
    WAYS = [
        (tool, source, f"3.{minor}") for tool in ("pip", "uv") for source in ("wheel", "git") for minor in (11, 12, 13)
    ]


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    for name in ("workbench", "themes"):
        shutil.copytree(ROOT / name, folder / "copy" / name)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder / "copy")
    git(folder / "copy", "init", "-q")
    Repo(folder / "copy").commit("All of it")
    subprocess.run([uv_program(), "build", "-q", "--wheel", "-o", folder, folder / "copy"], check=True)
    return {"wheel": next(folder.glob("*.whl")), "git": f"git+{(folder / 'copy').as_uri()}"}


@pytest.mark.parametrize(("tool", "source", "version"), WAYS)
def test_it_opens_with_its_themes_and_runs_the_practice_project(
    practice, terminal, sources, tmp_path, tool, source, version
):
    practice("doctor", "p", f"--python={version}", "--fix")
    python = find_python(Home(Path(practice.home)), version).path
    venv = tmp_path / "tools/jax-rocm-workbench"
    variables = practice.environment() | {"UV_TOOL_DIR": str(venv.parent), "UV_TOOL_BIN_DIR": str(tmp_path / "bin")}
    del variables["UV_OVERRIDE"]

    def run(*argv):
        done = subprocess.run(argv, cwd=tmp_path, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[-3000:]
        return done.stdout

    if tool == "pip":
        run(uv_program(), "venv", "--python", python, venv)
        run(sys.executable, "-m", "pip", "--python", venv / "bin/python", "install", "--no-compile", sources[source])
    else:
        run(uv_program(), "tool", "install", "--python", python, sources[source])
    program = venv / "bin/workbench" if tool == "pip" else tmp_path / "bin/workbench"
    assert run(venv / "bin/python", "-c", OPEN_WITH_THEMES) == "dark high-contrast light\n"
    run(program, "practice", "installed")
    assert "8 passed on cpu" in run(program, "run", "installed")
    terminal.open("tour", program=[program])
    terminal.sees("Tour 1/", 60)
