"""What a matrix may reuse, and what it says of offline runs and of outages."""

import shutil

import pytest

from tests.support.command_line import wait_until
from tests.support.repos import Repo, jax_files
from tests.support.stand_ins import make_wheel, rocm_tree
from workbench.adapters.offline.descriptions import OFFLINE_FOLDER
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.record import Failure
from workbench.features.matrix.model import Cell, Matrix, MatrixFolder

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


def test_a_cell_with_a_gpu_spec_is_never_reused(cli, jax):
    matrix = ["matrix", f"--each-jax={jax}", *BUILD, "--backend=offline", "--gfx=gfx950"]
    # The wheel is stored first, so that the plans below are alike.
    cli(*matrix)
    described = [*matrix, "--gpu-spec", OFFLINE_FOLDER / "gfx950.txtpb"]
    assert [cli.json(*described)[0]["id"] for _ in range(2)] == [2, 3]
    assert [cli.json(*matrix)[0]["id"] for _ in range(2)] == [4, 4]


def test_a_pass_in_the_users_environment_is_reused_only_while_its_packages_stay_as_they_were(cli, jax, tmp_path):
    wheels = [f"--wheel={make_wheel(tmp_path / 'wheels', name, '0.9.0')}" for name in ("jax", "jaxlib")]
    flags = [f"--each-jax={jax}", "--build=none", "--backend=cpu", "--until=install", "--env=mine", *wheels]

    def run_of_the_cell():
        return cli.json("matrix", *flags)[0]["id"]

    def install_by_hand():
        package.mkdir()
        (package / "METADATA").write_text("Metadata-Version: 2.1\nName: helper\nVersion: 1.0\n")

    assert run_of_the_cell() == 1
    assert run_of_the_cell() == 1
    package = next(cli.home.glob("envs/mine/venv/lib/*/site-packages")) / "helper-1.0.dist-info"
    install_by_hand()
    assert run_of_the_cell() == 2
    assert run_of_the_cell() == 2
    # Built again, under the same version.
    shutil.rmtree(package)
    install_by_hand()
    assert run_of_the_cell() == 3
    (package / "direct_url.json").write_text('{"url": "file:///src/helper", "dir_info": {"editable": true}}')
    assert run_of_the_cell() == 4
    assert run_of_the_cell() == 5


def test_cancelling_a_matrix_leaves_a_run_that_it_only_reuses(cli, jax):
    jax.write({"behaviour.py": "import time; time.sleep(600)"})
    matrix = ["matrix", "--jax", jax, *BUILD, "--each-gfx=gfx942", "--detach"]
    cli(*matrix)
    wait_until(lambda: cli.json("grid", 1))
    assert cli.json(*matrix)[0]["id"] == 1
    assert cli.json("grid", 2, "--cancel")[0]["status"] in ("queued", "running")
    assert cli.json("grid", 1, "--cancel")[0]["status"] == "cancelled"


def test_a_lost_matrix_can_be_cancelled(cli, home):
    folder = MatrixFolder.new(home)
    folder.write(Matrix(id=folder.id, recipe=Recipe(), until="test", cells=[Cell({"python": "3.12"})]))
    assert "Matrix 1 lost" in cli("grid").stdout
    assert "Matrix 1 cancelled" in cli("grid", "--cancel").stdout


def test_a_grid_says_what_stopped_its_matrix(cli, home):
    folder = MatrixFolder.new(home)
    error = Failure("The disk is full.", "")
    cells = [Cell({"python": "3.12"})]
    folder.write(Matrix(id=folder.id, status="failed", error=error, recipe=Recipe(), until="test", cells=cells))
    assert "The disk is full." in cli("grid").stdout
    assert "The disk is full." in cli("grid", "--markdown").stdout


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
