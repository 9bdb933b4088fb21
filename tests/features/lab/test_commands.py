"""The lab on published releases, on the CPU. Release 0.10.2 sums the wrong window after a pad that crops."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.command_line import CommandLine, wait_until
from tests.support.downloads import JAX_VERSION
from tests.support.practice import lend_downloads
from tests.support.repos import Repo, jax_files
from tests.support.user import using
from workbench.base.settings import Home
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.folder import RunFolder
from workbench.tui.app import WorkbenchApp

pytestmark = pytest.mark.process

CPU = ["--build=none", "--backend=cpu", "--skip-check=disk"]
BUILD = [*CPU, f"--prebuilt-version={JAX_VERSION}"]
OTHER_RELEASE = "0.10.0"
WRONG_IN_A_LOOP = """
import jax, jax.numpy as jnp, numpy as np
from jax import lax

def secret_layer(h, w):
    h = jnp.tanh(h @ w)
    cropped = lax.pad(h[:1], 0.0, [(0, 0, 1), (-1, 0, 0)])
    sums = lax.reduce_window(cropped, 0.0, lax.add, (1, 2), (1, 1), [(0, 0), (1, 0)])
    return h + jnp.cos(sums).mean(), sums

@jax.jit
def secret_model(h, weights):
    return lax.scan(secret_layer, h, weights)

h, weights = np.full((8, 16), 0.01, "f"), np.ones((3, 16, 16), "f")
first = secret_model(h, weights)[1][0, 0]
jnp.ones(3).sum()
assert first[0] < first[1]
"""
NAN_IN_A_LOOP = """import jax, jax.numpy as jnp, numpy as np
def step(h, scale):
    masked = jax.nn.softmax(jnp.where(np.arange(64) < 60, h, -jnp.inf))
    with jax.named_scope("decay"):
        root = jnp.sqrt(scale)
    return h * root + masked, None
def model(h):
    return jax.lax.scan(step, h, np.linspace(2, -1, 40, dtype="f"))[0]
jax.jit(model)(np.ones(64, "f"))
"""
ENDLESS = """HloModule endless
test { x = f32[] parameter(0)  c = f32[] constant(1000)  ROOT more = pred[] compare(x, c), direction=NE }
body { x = f32[] parameter(0)  ROOT y = f32[] sine(x) }
ENTRY main { x = f32[] parameter(0)  ROOT w = f32[] while(x), condition=test, body=body }
"""
NAN_GUARD = """HloModule guard
ENTRY main {
  x = f32[32] parameter(0)
  log = f32[32] log(x)
  is_nan = pred[32] compare(log, log), direction=NE
  ROOT safe = f32[32] select(is_nan, x, log)
}
"""


@pytest.fixture(scope="module")
def cli(downloads, tmp_path_factory):
    cli = CommandLine(lend_downloads(downloads, tmp_path_factory.mktemp("home")), tmp_path_factory.mktemp("work"))
    yield cli
    shutil.rmtree(cli.home)


def lab(cli, *arguments, code=0):
    return json.loads(cli("lab", *arguments, "--json", code=code).stdout)


def written(cli, name, text):
    (cli.cwd / name).write_text(text)
    return name


@pytest.fixture(scope="module")
def failed_run(cli):
    program = written(cli, "secret.py", WRONG_IN_A_LOOP)
    return cli.json("run", *BUILD, "--releases=0", "--", "python", program, code=1)


@pytest.fixture(scope="module")
def triage(cli, failed_run):
    return lab(cli, "triage", failed_run["id"])


def test_a_failed_command_becomes_a_report_on_the_guilty_pass(cli, triage):
    assert triage["verdict"] == "mismatch"
    assert triage["shrunk"]["before"] > 30
    assert triage["shrunk"]["after"] == 7
    assert triage["blame"]["guilty"] == "algsimp"
    assert "--xla_disable_hlo_passes=algsimp" in triage["blame"]["cures_whole"]
    report = Path(triage["report"])
    assert "reduce-window" in report.read_text()
    for file in report.parent.iterdir():
        assert b"secret" not in file.read_bytes(), file
        assert str(cli.cwd.parent).encode() not in file.read_bytes(), file


def test_the_reports_script_shows_the_fault_and_the_way_round_avoids_it(triage, jax_python):
    def reproduce(**variables):
        script = Path(triage["report"]).with_name("reproduce.py")
        return subprocess.run([jax_python, "-B", script], env=variables, capture_output=True, text=True)

    assert "WRONG: output 0" in reproduce().stdout
    assert reproduce(XLA_FLAGS="--xla_disable_hlo_passes=algsimp").returncode == 0


async def test_one_key_starts_it_and_a_cancel_keeps_the_best_so_far(cli, failed_run, triage, monkeypatch):
    monkeypatch.setenv("WORKBENCH_HOME", str(cli.home))
    app = WorkbenchApp(Home(), Recipe())
    async with using(app, "Next run", size=(120, 40)) as user:
        app.show_run(RunFolder(Home(), failed_run["id"]).record())
        await user.sees("Q Lab")
        await user.presses("Q", until="Lab: triage")
        await user.sees("Shrunk from")
        await user.sees("HloModule")
        started = cli.json("cancel", "last")
        await user.sees("cancelled")
        app.show_run(RunFolder(Home(), triage["run"]).record())
        await user.presses("Q", until="The guilty pass is algsimp")
        await user.sees("reduce-window")
    smallest = wait_until(lambda: next(Path(started["folder"]).glob("lab/smallest.*"), None))
    assert lab(cli, "run", smallest, code=1)["module"]["verdict"] == "mismatch"


def test_the_first_nan_is_found_in_a_late_round_of_a_loop_past_a_mask_of_infinities(cli):
    dumped = cli.json("run", *BUILD, "--dump-hlo", "--", "python", written(cli, "model.py", NAN_IN_A_LOOP))
    # Only the large constant has the negative number, so the dump's text must have kept it.
    (text,) = Path(dumped["folder"]).glob("hlo/*jit_model.before_optimizations.txt")
    for module in (dumped["id"], text):
        found = lab(cli, "nan", module)
        assert (found["opcode"], found["in_loop"], found["reaches_output"]) == ("sqrt", True, True)
        assert found["op_name"].endswith("decay/sqrt")
        assert found["source"] == f"{cli.cwd}/model.py:5"


def test_the_fewest_flags_are_blamed_and_no_pass(cli):
    guilty = ["--xla_cpu_enable_fast_math=true", "--xla_cpu_fast_math_honor_nans=false"]
    innocent = "XLA_FLAGS=--xla_gpu_autotune_level=0 --xla_cpu_multi_thread_eigen=false"
    flags = [f"--xla-flag={flag}" for flag in guilty]
    found = lab(cli, "blame", written(cli, "guard.hlo", NAN_GUARD), *BUILD, *flags, "--set-env", innocent)
    assert (found["verdict"], found["flags"], found["guilty"]) == ("mismatch", guilty, None)
    assert lab(cli, "shrink", "guard.hlo", *BUILD, code=1)["verdict"] == "ok"


@pytest.mark.parametrize("reference", [JAX_VERSION, "run:1"])
def test_a_build_is_never_its_own_reference(cli, failed_run, reference):
    module = written(cli, "guard.hlo", NAN_GUARD)
    record = lab(cli, "run", module, *BUILD, "--reference", reference)
    assert (record["module"]["verdict"], record["module"]["reference"]) == ("ok", None)
    assert "ran, and was not compared" in cli("show", record["id"]).stdout


@pytest.mark.parametrize(
    ("text", "flag", "words"),
    [
        (ENDLESS, "--command-timeout=1", "depends on its data"),
        (NAN_GUARD.replace("log(x)", "log(x), from_the_future=1"), "--seed=1", "newer release"),
        (NAN_GUARD, "--xla-flag=--xla_from_the_future", "does not take one of XLA's flags"),
    ],
    ids=["an endless loop", "too new", "an unknown flag"],
)
def test_the_replays_own_failures_are_unsupported(cli, text, flag, words):
    record = lab(cli, "run", written(cli, "odd.hlo", text), *BUILD, "--reference=none", flag, code=2)
    assert record["module"]["verdict"] == "unsupported"
    assert words in record["error"]["message"] + record["error"]["fix"]


def test_thirty_healthy_programs_agree_with_another_release(cli):
    program = Path(__file__).parents[2] / "support/healthy_programs.py"
    devices = "--xla-flag=--xla_force_host_platform_device_count=4"
    dumped = cli.json("run", *BUILD, "--dump-modules=healthy", devices, "--", "python", program)
    log = cli("lab", "run", dumped["id"], "--module=healthy", "--reference", OTHER_RELEASE).stderr
    assert log.count(f": the module agrees with its reference, {OTHER_RELEASE}\n") == 30, log


def test_a_search_among_releases_builds_nothing_and_offers_the_commits_between(cli):
    program = "import jax; assert jax.__version__ < '0.10.1'"
    question = ["--in=releases", "--good", OTHER_RELEASE, "--bad", f"jax-v{JAX_VERSION}", *CPU, "--repeats=1"]
    found = cli.json("bisect", *question, "--", "python", "-c", program)
    culprit = found["culprit"]
    assert (culprit["source"], culprit["version"], len(culprit["commit"])) == ("release", "0.10.1", 40)
    assert found["builds"] == 0
    assert f"--bad=jax-ml/jax@{culprit['commit']}" in cli("bisection", found["id"]).stdout
    assert "has no wheels" in cli.refuses("bisect", *question, "--good=0.9.77", "--", "true")


CRASHING_TEST = """
import jax, jax.numpy as jnp

def test_sound():
    assert jnp.ones(2).sum() == 2

def test_aborts():
    @jax.jit
    def both(a, b, rows, values):
        return a.at[rows].add(values), b.at[rows].multiply(values)
    both(jnp.ones((6, 2)), jnp.ones((6, 2)), jnp.arange(3), jnp.ones((3, 2)))
"""


def test_a_crashed_test_is_done_again_to_find_the_module_that_was_being_compiled(cli, tmp_path):
    jax = Repo(tmp_path / "jax", jax_files() | {"tests/scatter_test.py": CRASHING_TEST})
    flag = "--xla-flag=--xla_backend_extra_options=xla_cpu_use_multi_output_fusion"
    tests = ["--test=tests/scatter_test.py", "--retries=0", "--test-workers=1"]
    run = cli.json("run", *BUILD, "--jax", jax, *tests, flag, code=1)
    assert (run["tests"]["passed"], run["tests"]["crashed"]) == (1, 1)
    record = lab(cli, "run", run["id"], code=1)
    assert record["module"]["signature"]["signal"] == "SIGABRT"
    assert record["tests"] is None
    assert "Replaying jit_both" in cli("logs", record["id"]).stdout
