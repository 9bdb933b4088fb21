import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.repos import Repo, jax_files
from tests.support.stand_ins import agent, listing
from workbench.adapters.upstream.releases import RELEASES
from workbench.base.settings import Settings
from workbench.cli.group import command_specs
from workbench.engine.planning.checks.overruling import overrulable_checks
from workbench.engine.recipe.keys import KEYS

ROOT = Path(__file__).parents[2]


def test_gpus_from_a_file(cli, tmp_path):
    (tmp_path / "good").write_text(listing(agent("gfx1036", units=2), agent("gfx90a")))
    found = cli.json("gpus", "--from", "good")
    assert [gpu["integrated"] for gpu in found["gpus"]] == [True, False]
    assert found["targets"] == ["gfx90a"]
    assert found["problem"] is None
    (tmp_path / "bad").write_bytes(b"\xffROCk module is NOT loaded")
    assert set(cli.json("gpus", "--from", "bad", code=3)["problem"]) == {"id", "message", "fix"}


def test_gpus_finds_rocm_and_notes_the_override(cli, machine, monkeypatch):
    monkeypatch.setenv("HSA_OVERRIDE_GFX_VERSION", "9.4.2")
    said = cli("gpus").stdout
    assert "Targets: gfx942" in said
    assert f"ROCm: 7.2.0 at {machine.rocm}" in said
    assert "HSA_OVERRIDE_GFX_VERSION=9.4.2" in said


def test_a_plan_has_the_contracts_fields(cli, machine, tmp_path):
    plan = cli.json("plan", "--jax", Repo(tmp_path / "jax", jax_files()))
    assert {"layout", "sources", "targets", "wheels", "checks", "steps"} <= set(plan)
    assert {"kind", "origin", "layout", "sources"} <= set(plan["wheels"][0])
    assert {"stage", "cwd", "argv", "env"} <= set(plan["steps"][0])
    assert set(plan["checks"][0]) == {"id", "level", "message", "fix", "change"}


def test_doctor_fetches_a_missing_tool(cli, machine, tmp_path, monkeypatch):
    (machine.bin / "patchelf").unlink()
    for name in ("cat", "tr"):
        (machine.bin / name).symlink_to(subprocess.check_output(["which", name], text=True).strip())
    monkeypatch.setenv("PATH", str(machine.bin))
    flags = ["--skip-check=disk,memory", f"--clang={machine.bin}/clang"]
    assert cli.json("doctor", *flags, code=3)["checks"][0]["id"] == "patchelf"
    (fixed,) = [check for check in cli.json("doctor", "--fix", *flags)["checks"] if check["id"] == "patchelf"]
    assert "patchelf" in subprocess.check_output([fixed["message"].split()[-1].rstrip("."), "--version"], text=True)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["run", "--jax", "./jax@mian"], "Did you mean main"),
        (["run", "--jax", "./jx"], "Did you mean"),
        (["run", "--jax", "./jax/tests"], "not the top of a git repository"),
        (["run", "--gfx", "gfx94"], "Did you mean gfx942"),
        (["run", "--jax", "./jax", "--test", "tests/utl_test.py"], "Did you mean tests/util_test.py"),
        (["run", "--jax", "./jax@main", "--watch"], "nothing to watch"),
        (["run", "missing.toml"], "There is no file"),
        (["run", "--bakend", "cpu"], "--backend"),
        (["run", "--into", "/bin/true"], "not a Python"),
        (["show", "7"], "no runs yet"),
        (["inspect", "jax/setup.py"], "not a wheel"),
        (["explain", "nothing.log"], "no log file"),
        (["switch", "env", "--back"], "no environment"),
        (["exec", "--", "true", "--json"], "no environment yet"),
        (["exec"], "no command to run"),
        (["run", "--xla-log", "a b=c"], "Write it like hlo_pass_pipeline=2"),
        (["run", "--dump-passes", "("], "no regular expression"),
        (["run", "--container=--privileged"], "no image's name"),
        (["run", "--jax", "./jax", "--backend=cpu", "--maxtext", "./jax"], "no MaxText trainer"),
        (["run", "--jax", "./jax", "--backend=cpu", "--command-dir=nowhere", "--", "true"], "does not exist"),
        (["bisect", "--good", "./jax@main"], "needs both ends"),
        (["bisect", "--good", "./jax@main", "--bad", "./jax@HEAD"], "the same commit"),
        (["bisection", "3"], "no bisection"),
        (["matrix", "--jax", "./jax"], "something to vary"),
        (["matrix", "--python=3.11,3.12", "--exclude=pyton=3.11"], "Did you mean python"),
        (["matrix", "--python=3.11,3.12", "--exclude=python=3.9"], "matches no cell"),
        (["run", "--github"], "GITHUB_OUTPUT"),
        (["hlo", "jax"], "no HLO dumps"),
        (["tour", "missing.toml"], "There is no file"),
        ([], "needs a terminal"),
    ],
)
def test_bad_input_exits_2_with_the_cause_and_starts_nothing(cli, home, tmp_path, arguments, expected):
    Repo(tmp_path / "jax", jax_files())
    assert expected in cli.refuses(*arguments)
    assert not list(home.runs.iterdir())


def test_a_failure_is_one_json_document_too(cli):
    assert cli.json("plan", "--gfx=nope", code=2)["error"]["exit_code"] == 2


def test_a_home_that_can_not_be_made_is_named(cli, tmp_path):
    (tmp_path / "file").touch()
    cli.home = tmp_path / "file/home"
    assert "WORKBENCH_HOME" in cli("commits", ".", code=3).stderr


def libraries_loaded_by(statement):
    program = f"import sys, workbench.main as m; m.install_features(); {statement}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", program], text=True).split())


HEAVY = {"textual", "rich.console", "git", "pexpect", "psutil"}


@pytest.mark.parametrize("arguments", [["runs"], ["show", "--help"], ["logs", "--help"]])
def test_quick_commands_load_no_heavy_library(arguments):
    loaded = libraries_loaded_by(f"m.workbench({arguments}, standalone_mode=False)")
    assert "click" in loaded
    assert loaded & HEAVY == set()


def test_listing_runs_loads_nothing_that_only_makes_them():
    assert (
        libraries_loaded_by("m.workbench(['runs'], standalone_mode=False)") & {"hashlib", "zipfile", "statistics"}
        == set()
    )


def test_a_run_starts_without_the_libraries_that_few_runs_need():
    loaded = libraries_loaded_by("m.workbench(['run', '--help'], standalone_mode=False)")
    assert loaded & {"elftools", "watchfiles", "textual"} == set()


def test_completing_a_commands_name_loads_no_command():
    loaded = libraries_loaded_by("assert m.workbench.shell_complete(m.click.Context(m.workbench), '')")
    assert [name for name in loaded if ".commands" in name] == []


def test_the_reference_names_every_command_key_setting_and_check():
    docs = "".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
    names = [*command_specs(), *KEYS, *Settings.__struct_fields__, *overrulable_checks()]
    assert [name for name in names if not re.search(rf"`{name}[` ]", docs)] == []


def test_the_compatibility_table_says_what_the_checks_go_by():
    rows = [f"| {row.jax} | {row.pythons[0]} to {row.pythons[1]} | {row.rocm} |" for row in RELEASES]
    assert "\n".join(["|---|---|---|", *rows, "\n"]) in (ROOT / "docs/rocm.md").read_text()


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("bise", "bisect bisection"),
        ("run --backe", "--backend"),
        ("run --backend c", "cpu"),
        ("show ", "last 7"),
        ("exec --env m", "mine"),
    ],
)
def test_completion_in_a_real_bash(cli, home, typed, offered):
    (home.runs / "7").mkdir()
    (home.envs / "mine").mkdir()
    words = f"workbench {typed}".split(" ")
    script = (
        f'eval "$(workbench completion bash)"; COMP_WORDS=({shlex.join(words)}); COMP_CWORD={len(words) - 1}; '
        '_workbench_completion workbench; echo "${COMPREPLY[*]}"'
    )
    variables = cli.environment() | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    assert subprocess.check_output(["bash", "-c", script], env=variables, text=True).strip() == offered
