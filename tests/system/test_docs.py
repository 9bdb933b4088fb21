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
NEEDS_A_USER = re.compile(r"--watch|workbench (open|tour|shell|view)\b")
SHOWS_A_FAILURE = re.compile(
    r"workbench run .*(known-bad|does-not-compile|wrong-result --suite affected)$|workbench rerun last --failed"
    r"|workbench ab .* wrong-result$"
)


def test_every_example_on_the_practice_project_runs(warm_home, tmp_path):
    blocks = [
        block
        for page in PAGES
        for block in re.findall(r"```sh\n(.*?)```", page.read_text(), re.S)
        if "~/practice" in block and not NEEDS_A_USER.search(block)
    ]
    variables = os.environ | {
        "WORKBENCH_HOME": str(warm_home),
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    }
    assert len(blocks) >= 15
    # The README writes the project, and any other page may show that command again.
    lines = "".join(blocks).replace("\\\n", " ").splitlines()
    assert lines[0] == "workbench practice ~/practice"
    for line in [lines[0], *(line for line in lines if line != lines[0])]:
        command = line.replace("~/practice", str(tmp_path / "practice"))
        done = subprocess.run(["bash", "-c", command], cwd=tmp_path, env=variables, capture_output=True, text=True)
        expected = 1 if SHOWS_A_FAILURE.search(line) else 0
        assert done.returncode == expected, f"{line}\n{done.stdout[-2000:]}{done.stderr[-2000:]}"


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
