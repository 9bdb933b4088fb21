"""Bisections and matrices that run tests and commands on the published jax."""

import pytest

from tests.support.practice import lend_downloads
from tests.support.repos import Repo, jax_files
from tests.support.stand_ins import make_wheel

PUBLISHED = ["--build=none", "--prebuilt-version=0.10.2", "--backend=cpu"]
TEST = "import jax\n\ndef test_one():\n    {}\n"


@pytest.fixture
def cli(cli, downloads):
    (cli.home / "store").rmdir()
    lend_downloads(downloads, cli.home)
    return cli


@pytest.fixture
def jax(tmp_path):
    repo = Repo(tmp_path / "jax", jax_files())
    repo.commit("Later")
    return repo


@pytest.fixture
def everyday(cli, jax, tmp_path):
    """The default environment, with wheels that no study here uses."""
    wheels = [f"--wheel={make_wheel(tmp_path / 'mine', name, '0.9.0')}" for name in ("jax", "jaxlib")]
    cli("run", "--jax", jax, "--build=none", "--backend=cpu", "--until=install", *wheels)
    return cli.json("envs")[0]


def version_by_default(cli):
    return cli("exec", "--", "python", "-c", "import importlib.metadata as m; print(m.version('jax'))").stdout.strip()


def test_another_of_xlas_errors_is_not_the_bad_ends_and_the_everyday_environment_is_left_alone(cli, jax, everyday):
    def commit(number):
        error = {2: "RESOURCE_EXHAUSTED: no room", 3: "RESOURCE_EXHAUSTED: no room"}.get(number)
        error = f"INTERNAL: kernel {number} failed" if number >= 5 else error
        body = f"raise jax.errors.JaxRuntimeError({error!r})" if error else "pass"
        return jax.commit(f"Commit {number}", {"tests/core_test.py": TEST.format(body)})

    commits = [commit(number) for number in range(7)]
    ends = ["--good", commits[0], "--bad", commits[6], "--repeats=1"]
    found = cli.json("bisect", "--jax", jax, *PUBLISHED, "--test=tests/core_test.py", *ends)
    assert found["culprit"]["commit"] == commits[5]
    assert found["steps"][2]["verdict"] == "skip"
    assert cli.json("envs")[0] == everyday
    assert version_by_default(cli) == "0.9.0"


def test_a_command_is_run_again_by_each_matrix_in_an_environment_that_is_then_given_back(cli, jax, everyday, tmp_path):
    script = tmp_path / "check.sh"
    matrix = ["matrix", f"--each-jax={jax}@main", *PUBLISHED, "--", "sh", script]
    script.write_text("python -c 'import jax; assert jax.__version__ == \"0.10.2\"'")
    assert cli.json(*matrix)[0]["env"]["name"] == everyday["name"]
    script.write_text("exit 1")
    assert cli.json(*matrix, code=1)[0]["error"]["kind"] == "test"
    assert cli.json("envs") == [everyday]
    assert version_by_default(cli) == "0.9.0"


def test_a_command_that_meets_a_full_disk_has_not_failed(cli, jax):
    ends = ["--jax", jax, *PUBLISHED, "--good=main~1", "--bad=main", "--any-failure"]
    found = cli.json("bisect", *ends, "--", "sh", "-c", "echo x | tee /dev/full", code=1)
    assert [step["is_mishap"] for step in found["steps"]] == [True]


def test_a_step_to_judge_by_hand_has_its_wheels_in_place_even_after_a_cancel(cli, jax, everyday):
    cli("bisect", "--jax", jax, *PUBLISHED, "--good=main~1", "--bad=main", "--manual", "--until=install")
    assert version_by_default(cli) == "0.10.2"
    cli("bisection", 1, "cancel")
    assert version_by_default(cli) == "0.9.0"
    assert cli.json("bisection", 1, "resume")["status"] == "waiting"
    assert version_by_default(cli) == "0.10.2"
    cli("bisection", 1, "bad")
    assert cli.json("bisection", 1, "good")["status"] == "passed"
    assert cli.json("envs") == [everyday]


def test_a_matrix_reuses_a_pass_unless_it_is_fresh(cli, jax):
    matrix = ["matrix", f"--each-jax={jax}@main", *PUBLISHED, "--until=smoke"]
    assert [cli.json(*matrix, *flags)[0]["id"] for flags in ([], [], ["--fresh"], [])] == [1, 1, 2, 2]
    assert "smoke step: matmul" in cli("logs", 2).stdout


def test_a_matrix_runs_again_when_an_option_of_pytest_may_name_a_file(cli, jax, tmp_path):
    jax.commit("Warn", {"tests/core_test.py": TEST.format("import warnings; warnings.warn('old')")})
    config = tmp_path / "pytest.ini"
    tests = ["--test=tests/core_test.py", f"--pytest-option=--config-file={config}", "--pytest-option=--rootdir=."]
    matrix = ["matrix", f"--each-jax={jax}@main", *PUBLISHED, *tests]
    config.write_text("[pytest]\n")
    assert cli.json(*matrix)[0]["status"] == "passed"
    config.write_text("[pytest]\nfilterwarnings = error::UserWarning\n")
    assert cli.json(*matrix, code=1)[0]["status"] == "failed"


def test_a_matrix_does_not_reuse_an_old_pass_from_which_a_file_had_vanished(cli, jax):
    matrix = ["matrix", f"--each-jax={jax}@main", *PUBLISHED, "--test=tests/core_test.py", "--test=tests/util_test.py"]
    assert [cli.json(*matrix)[0]["id"] for _ in range(2)] == [1, 1]
    # As version 0.1.0 stored it when the file exited as it was imported.
    results = cli.home / "runs/1/results.jsonl"
    lines = results.read_text().splitlines(keepends=True)
    results.write_text("".join(line for line in lines if "util_test.py" not in line))
    assert cli.json(*matrix)[0]["id"] == 2


def test_a_search_by_tests_fails_when_the_downloads_of_its_builds_do(cli, jax, machine):
    jaxlib = next(cli.home.glob("store/*/jaxlib-*.whl"))
    outage = "sys.exit('ERROR: Error downloading [https://example.invalid/llvm.tar.gz]: Unknown host')"
    working = f"import shutil; shutil.copy({str(jaxlib)!r}, output); sys.exit()"
    good = jax.commit("Good", {"behaviour.py": working})
    for number in range(4):
        jax.commit(f"Commit {number}", {"behaviour.py": outage})
    bad = jax.commit("Bad", {"behaviour.py": working, "tests/core_test.py": TEST.format("assert False")})
    flags = ["--build=jaxlib", "--prebuilt-version=0.10.2", "--backend=cpu", "--skip-check=disk,memory", "--repeats=1"]
    found = cli.json("bisect", "--jax", jax, *flags, "--test=tests/core_test.py", "--good", good, "--bad", bad, code=1)
    assert found["status"] == "failed"
    assert found["culprit"] is None
    assert [step["is_mishap"] for step in found["steps"]] == [False, False, True, True, True]
