"""A Python that has JAX already, as in AMD's images."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.planning import messages, plan_for
from tests.support.repos import Repo, jax_files
from tests.support.stand_ins import make_wheel
from workbench.adapters.host.tools import uv_program
from workbench.features.wheels.model import WheelsPlan

PACKAGES = ("jax", "jaxlib", "jax-rocm7-plugin", "jax-rocm7-pjrt")


def image_python(folder, version):
    wheels = [make_wheel(folder / "wheels", name, version) for name in PACKAGES]
    subprocess.run([uv_program(), "venv", "-q", "--python", sys.executable, folder / "venv"], check=True)
    subprocess.run(
        [uv_program(), "pip", "install", "-q", "--offline", "--python", folder / "venv", *wheels], check=True
    )
    return folder / "venv/bin/python"


def installed_in(python):
    return sorted(info.stem for info in Path(python).parents[1].glob("lib/*/site-packages/*.dist-info"))


def test_into_replaces_only_the_wheel_that_is_built(cli, machine, tmp_path):
    python = image_python(tmp_path, "0.10.2+rocm7.2.0")
    before = installed_in(python)
    built = make_wheel(tmp_path / "built", "jax-rocm7-pjrt", "0.10.2")
    behaviour = f"import shutil; shutil.copy({str(built)!r}, output); kinds = []"
    jax = Repo(tmp_path / "jax", jax_files() | {"behaviour.py": behaviour})
    flags = ["--build=pjrt", f"--into={python}", "--until=install", "--skip-check=disk,memory"]
    record = cli.json("run", f"--jax={jax}", *flags)
    assert [(wheel["kind"], wheel["origin"]) for wheel in record["wheels"]] == [("pjrt", "built")]
    assert set(installed_in(python)) ^ set(before) == {"jax_rocm7_pjrt-0.10.2", "jax_rocm7_pjrt-0.10.2+rocm7.2.0"}
    cli("verify", "--into", python)
    cli("switch", record["env"]["name"], "--original")
    assert installed_in(python) == before


@pytest.mark.process
def test_into_replaces_packages_of_another_release_and_says_so(home, machine, tmp_path):
    jax = Repo(tmp_path / "jax", jax_files())
    jax.git("tag", "jax-v0.10.2")
    plan = plan_for(home, "install", jax=jax, build="pjrt", into=image_python(tmp_path, "0.9.1+rocm7.2.0"))
    assert plan[WheelsPlan].kept == []
    assert [wheel.version for wheel in plan[WheelsPlan].wheels] == ["0.10.2"] * 4
    assert "jaxlib 0.9.1+rocm7.2.0 in that Python would not fit" in messages(plan, "prebuilt")


def test_installed_runs_real_jax_as_it_is(cli, jax_python, tmp_path):
    def files():
        root = Path(jax_python).parents[1]
        return {path: path.stat().st_mtime_ns for path in root.rglob("*") if path.is_file() and path.suffix != ".pyc"}

    before = files()
    test = "import jax\ndef test_one(): assert jax.numpy.add(1, 2) == 3\n"
    jax = Repo(tmp_path / "jax", jax_files() | {"tests/core_test.py": test})
    flags = ["--backend=cpu", f"--installed={jax_python}"]
    record = cli.json("run", *flags, f"--jax={jax}", "--test=tests/core_test.py")
    assert (record["tests"]["passed"], record["wheels"], record["env"]["python"]) == (1, [], jax_python)
    assert files() == before
    assert "installs nothing" in cli.refuses("run", *flags, "--build=pjrt")
