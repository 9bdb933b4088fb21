"""A matrix, a remote cache on real nginx, and exports for a colleague."""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support.bazel import kill_servers
from tests.support.practice import ADD, Practice, lend_downloads
from tests.support.repos import Repo, git
from tests.support.servers import nginx
from workbench.base.storage import file_sha256

HERE = f"3.{sys.version_info.minor}"
OTHER = "3.13" if HERE == "3.12" else "3.12"


def test_two_refs_and_two_pythons_give_four_results_and_nothing_is_built_twice(practice):
    practice("doctor", "p", f"--python={OTHER}", "--fix")
    flags = ["matrix", "p", "--jax=known-bad", "--jax=main", f"--python={HERE},{OTHER},3.99", "--retries=0"]
    cells = practice.json(*flags, code=1)
    assert [(cell["cell"], cell["status"]) for cell in cells] == [
        ({"jax": jax, "python": python}, status)
        for jax, status in (("known-bad", "failed"), ("main", "passed"))
        for python in (HERE, OTHER)
    ]
    built = [(wheel["kind"], wheel["key"]) for cell in cells for wheel in cell["wheels"] if wheel["origin"] == "built"]
    assert len(set(built)) == 6
    assert [kind for kind, _ in built].count("pjrt") == 2
    assert len(built) == 6
    assert "| jax main | ✓ passed | ✓ passed | ! refused |" in (markdown := practice("grid", "--markdown").stdout)
    assert "3.14, not 3.99. Fix: --python 3.14" in markdown
    totals = ElementTree.fromstring(practice("grid", "--junit").stdout).attrib
    assert totals["tests"] == str(2 * 7 + 2 * 8 + 6)
    assert totals["failures"] == "4"
    assert totals["errors"] == "2"
    again = practice.json(*flags, "--exclude=python=3.99", f"--exclude=jax=known-bad,python={OTHER}", code=1)
    assert [cell["id"] for cell in again] == [5, 3, 4]
    assert again[0]["build"] is None


@pytest.fixture
def colleagues(downloads, quick_bazel, tmp_path):
    """Two homes with their own clones. Nothing is built in either, since Bazel uploads only what it runs."""
    folders = [tmp_path / "ours", tmp_path / "theirs"]
    yield [Practice(lend_downloads(downloads, folder / "home"), folder) for folder in folders]
    for folder in folders:
        kill_servers(folder / "home")


def test_a_second_home_builds_from_the_cache_and_pip_installs_from_an_export(colleagues, tmp_path, monkeypatch):
    practice, colleague = colleagues
    monkeypatch.setenv("MY_TOKEN", "from-the-shell")
    for repo in (practice.jax, practice.xla):
        git(tmp_path, "clone", "-q", "--bare", repo.path, published := tmp_path / f"published-{repo.path.name}")
        repo.git("remote", "add", "-f", "origin", published.as_uri())
    practice.xla.commit("Not pushed", {"xla/runtime/new.cc": "int unpushed;\n"})
    practice.xla.replace(ADD, "x.data[i] + y.data[i]", "y.data[i] + x.data[i]")
    settings = Path(practice.home, "settings.toml")
    served = tmp_path / "served"
    with nginx(served) as url:
        settings.write_text(f'remote_cache = "{url}/cache"\n')
        ours = practice.run("--xla", practice.xla, "--until=install", "--set-env=PLAIN=my-setting")
        practice("export", "last", served / "run")
        assert "already holds something" in practice.refuses("export", "last", served / "run")
        everything = b"".join(path.read_bytes() for path in (served / "run").rglob("*.*") if path.suffix != ".whl")
        assert not any(
            word.encode() in everything
            for word in ("from-the-shell", "my-setting", str(practice.home), str(practice.xla))
        )

        Path(colleague.home, "settings.toml").write_text(
            f'remote_cache = "{url}/cache"\nremote_cache_read_only = true\n'
        )
        uploads = (served / "access.log").read_text().count("PUT")
        theirs = colleague.json("run", served / "run", "--until=build")
        assert theirs["build"]["actions_run"] == 0
        assert theirs["build"]["remote_cache_hits"] == ours["build"]["actions_run"]
        assert theirs["sources"]["xla"]["tree"] == ours["sources"]["xla"]["tree"]
        assert "(100%, 10 remote)" in colleague("show", "last").stdout
        colleague.run("--until=build")
        assert (served / "access.log").read_text().count("PUT") == uploads

        pip = [sys.executable, "-m", "pip", "--isolated", "install", "-q", "--no-cache-dir"]
        variables = os.environ | {"PIP_CONFIG_FILE": os.devnull}
        for name, place in (
            ("a", [f"--index-url={url}/run/simple"]),
            ("b", ["--no-index", f"--find-links={url}/run/"]),
        ):
            subprocess.run(
                [*pip, *place, f"--target={tmp_path / name}", "jax-practice-plugin"], check=True, env=variables
            )
            assert (tmp_path / name / "jax_plugins/xla_practice/xla_practice_plugin.so").exists()
    versions = json.loads((served / "run/versions.json").read_text())
    assert [file_sha256(served / "run" / wheel["file"]) for wheel in versions["wheels"]] == [
        w["sha256"] for w in ours["wheels"]
    ]
    assert versions["wheels"][-1]["fits"].startswith("manylinux_2_")
    assert tomllib.loads((served / "run/recipe.toml").read_text())["jax"].endswith(f"published-jax@{practice.jax.head}")

    Repo(practice.xla.path).write({"xla/runtime/notes.h": "// from-the-shell\n"})
    assert "is down" in practice.run("--xla", practice.xla, "--until=build")["warnings"][0]
    assert "notes.h hold what looks like a secret" in practice.refuses("export", "last", tmp_path / "leak")
    assert not (tmp_path / "leak").exists()
