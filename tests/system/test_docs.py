"""The manual's examples on the practice project, as they are written."""

import os
import re
import subprocess
import sys
from pathlib import Path

from workbench.adapters.host.tools import download, fetch_tools
from workbench.base.process import PlainConsole
from workbench.base.settings import Home

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_every_block_that_uses_the_demo_folder_runs(warm_home, tmp_path):
    blocks = [
        block
        for page in PAGES
        for block in re.findall(r"```sh\n(.*?)```", page.read_text(), re.S)
        if re.search(r"\bdemo\b", block)
    ]
    variables = os.environ | {
        "WORKBENCH_HOME": str(warm_home),
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    }
    assert len(blocks) >= 5
    for block in blocks:
        done = subprocess.run(["bash", "-ec", block], cwd=tmp_path, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, f"{block}\n{done.stdout[-2000:]}{done.stderr[-2000:]}"


def test_the_self_test_writes_its_report(practice, tmp_path):
    practice("selftest", "p")
    report = (tmp_path / "workbench-selftest.md").read_text()
    assert report.count("| ✓ passed |") == 6
    assert "8 passed on cpu" in report
    assert "before_optimizations" in report
    assert "already exists" in practice.refuses("selftest", "p")


def test_in_github_actions_the_output_is_plain_and_the_steps_files_are_written(practice, tmp_path, monkeypatch):
    for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY"):
        monkeypatch.setenv(name, str(tmp_path / name))
    done = practice("run", "p", "--github", "--", "sh", "-c", r"printf '\033[31m::error::mine\r\n'")
    outputs = dict(line.split("=", 1) for line in (tmp_path / "GITHUB_OUTPUT").read_text().splitlines())
    assert outputs["status"] == "passed"
    assert outputs["jax_version"] == "0.10.2"
    assert Path(outputs["pjrt_wheel"]).exists()
    assert (tmp_path / "GITHUB_STEP_SUMMARY").read_text().startswith(f"# Run {outputs['run']} passed")
    assert re.fullmatch(r"::stop-commands::(\w+)\n[^\x1b\r]*\n::error::mine\n[^\x1b\r]*::\1::\n", done.stderr)


def test_the_example_workflow_passes_actionlint(warm_home):
    actionlint = download(Home(warm_home), "actionlint")
    fetch_tools(Home(warm_home), [actionlint], PlainConsole(print))
    done = subprocess.run(
        [f"{actionlint.folder}/bin/actionlint", ROOT / "docs/github-workflow.yml"], capture_output=True, text=True
    )
    assert done.returncode == 0
    assert done.stdout == ""


def test_links_between_pages_lead_somewhere():
    links = [page.parent / link for page in PAGES for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())]
    assert len(links) > 10
    assert [link for link in links if not link.exists()] == []
