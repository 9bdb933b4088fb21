"""What a matrix may reuse, and what it says of offline runs and of outages."""

import pytest

from tests.support.repos import Repo, jax_files
from tests.support.stand_ins import rocm_tree

BUILD = ["--build=pjrt", "--until=build", "--skip-check=disk,memory"]


@pytest.fixture
def jax(tmp_path, machine):
    return Repo(tmp_path / "jax", jax_files())


def test_a_pass_is_not_reused_under_other_variables(cli, jax, monkeypatch):
    matrix = ["matrix", "--jax", jax, *BUILD, "--each-gfx=gfx942"]
    assert cli.json(*matrix)[0]["id"] == 1
    monkeypatch.setenv("XLA_FLAGS", "--xla_gpu_autotune_level=0")
    assert cli.json(*matrix)[0]["id"] == 2
    assert cli.json(*matrix)[0]["id"] == 2


def test_an_offline_matrix_says_so_in_every_form_and_stands_for_no_gpu(cli, jax):
    matrix = ["matrix", "--jax", jax, *BUILD, "--each-gfx=gfx942"]
    assert "◇ gfx gfx942: compiled" in cli(*matrix, "--backend=offline").stderr
    assert [cell["executed"] for cell in cli.json("grid")] == [False]
    for form in ([], ["--markdown"]):
        shown = cli("grid", *form).stdout
        assert "◇ compiled" in shown
        assert "nothing ran on a GPU" in shown
        assert "passed" not in shown
    assert 'name="executed" value="false"' in cli("grid", "--junit").stdout
    assert [(cell["id"], cell["executed"]) for cell in cli.json(*matrix)] == [(2, True)]


def test_an_offline_bisection_says_so(cli, jax):
    jax.commit("Break it", {"behaviour.py": "sys.exit(1)"})
    question = ["bisect", "--jax", jax, *BUILD, "--backend=offline", "--gfx=gfx942", "--good=main~1", "--bad=main"]
    assert cli.json(*question, "--repeats=1")["executed"] is False
    assert "nothing ran on a GPU" in cli("bisection", 1).stdout
    assert "nothing ran on a GPU" in cli("bisection").stdout
    assert "no step time" in cli.refuses(*question, "--metric=step-time", "--", "true")


def test_an_outage_is_not_blamed_on_the_next_rocm(cli, jax, tmp_path):
    jax.write({"behaviour.py": "if 'rocm-new' in line: sys.exit('ERROR: Error downloading [llvm.tar.gz]')"})
    rocms = [f"--rocm={rocm_tree(tmp_path / name)}" for name in ("rocm-old", "rocm-new")]
    assert (
        "rocm-old → rocm-new: not known" in cli("matrix", "--jax", jax, *BUILD, "--gfx=gfx942", *rocms, code=1).stdout
    )


def test_a_study_of_a_newer_format_is_one_row_and_never_taken_for_another(cli, home):
    (home.data / "bisections" / "1").mkdir(parents=True)
    (home.data / "bisections" / "1/bisection.json").write_text('{"format": 999}')
    assert "unreadable" in cli("bisection").stdout
    assert cli.json("bisection") == []
    assert "newer workbench" in cli("bisection", "last", code=1).stderr
