"""Plans for a JAX whose pin is in MODULE.bazel, can't be read, or is far from the chosen XLA."""

import subprocess

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.modules import bzlmod_files, module_file
from tests.support.planning import build_argv, messages, plan_for, recipe_of
from tests.support.repos import PIN, Repo, diff, jax_files, pin_file
from tests.support.user import on_tab
from workbench.adapters.sources import fitting
from workbench.adapters.sources.history import measure_distance
from workbench.adapters.sources.repository import Repository
from workbench.adapters.sources.vault import Vault
from workbench.base.errors import BadInput
from workbench.engine.planning.needs import SourceNeeds
from workbench.engine.planning.resolve import jax_alone
from workbench.features.wheels.model import WheelsPlan
from workbench.tui.app import WorkbenchApp

pytestmark = pytest.mark.usefixtures("machine")
both_shapes = pytest.mark.parametrize("shape", ["amd", "upstream"])
FIX = {"third_party/xla/fix.patch": diff("a.cc", "old", "patched")}


@pytest.fixture
def xla(tmp_path):
    return Repo(tmp_path / "xla", {"a.cc": "old\n", "MODULE.bazel": 'module(name = "xla")\n'})


def built(home, plan, part, path):
    (source,) = [
        source for place, source in plan[WheelsPlan].builds[-1].checkouts.items() if place.endswith(f"/{part}")
    ]
    return Vault(home).tree(source).read(path)


def lengthen(repo, count):
    """Add empty commits to main, and return them."""
    header = "commit refs/heads/main\ncommitter T <t@example.invalid> 1 +0000\ndata 0\n"
    stream = f"{header}from {repo.head}\n" + header * (count - 1)
    subprocess.run(["git", "-C", repo.path, "fast-import", "--quiet"], input=stream, text=True, check=True)
    return repo.git("rev-list", "--reverse", f"-{count}", "main").split()


@both_shapes
def test_the_plan_names_the_live_pin_and_takes_it_from_a_clone_with_its_patches(home, tmp_path, xla, shape):
    pin = xla.head
    xla.commit("Later", {"later.cc": ""})
    jax = Repo(tmp_path / "jax", bzlmod_files(shape, pin, ["fix.patch"]) | FIX)
    assert plan_for(home, jax=jax).sources["xla"].commit == pin
    plan = plan_for(home, jax=jax, xla=f"{xla}@pinned")
    assert [built(home, plan, "xla", path) for path in ("a.cc", "later.cc")] == ["patched\n", None]
    assert f"--bazel_options=--override_module=xla={plan[WheelsPlan].slot}/xla" in build_argv(plan)
    assert messages(plan, "patches").startswith("ok: The pin's patch fix.patch to xla: applied")


def test_a_patch_without_prefixes_is_applied_and_what_cannot_be_is_named(home, tmp_path, xla):
    override = f'remote="{xla}", commit="{xla.head}", patches=["//:a.patch", "//:gone.patch"], patch_cmds=["rm b"]'
    files = {"MODULE.bazel": f'git_override(module_name="xla", {override})\n'}
    files["a.patch"] = "--- a.cc\n+++ a.cc\n@@ -1 +1 @@\n-old\n+patched\n"
    plan = plan_for(home, jax=Repo(tmp_path / "jax", bzlmod_files("upstream", PIN) | files))
    assert built(home, plan, "xla", "a.cc") == "patched\n"
    assert "warning: The pin's patch gone.patch to xla is not in" in messages(plan, "patches")
    assert "warning: The pin's command 'rm b' is not run" in messages(plan, "patches")


def test_an_unreadable_pin_is_a_warning_and_an_error_where_it_is_needed(home, tmp_path, xla):
    jax = Repo(tmp_path / "jax", bzlmod_files("amd", PIN) | {"MODULE.bazel": 'bazel_dep(name = "xla")\n'})
    plan = plan_for(home, jax=jax)
    assert plan.sources["xla"] is None
    assert messages(plan, "xla-pin").startswith("warning: Can't read the XLA pin")
    assert "patches that it has are left out" in messages(plan_for(home, jax=jax, xla=xla), "xla-pin")
    for flags in ({"xla": f"{xla}@pinned"}, {"cherry_pick": f"xla:{xla}@main"}):
        with pytest.raises(BadInput, match="no archive_override or git_override for xla"):
            plan_for(home, jax=jax, **flags)


def test_the_plan_does_not_name_a_pin_that_a_local_repository_replaces(home, tmp_path, xla):
    files = jax_files()
    files["WORKSPACE"] += f'local_repository(\n    name = "xla",\n    path = "{xla}",\n)\n'
    plan = plan_for(home, jax=Repo(tmp_path / "jax", files))
    assert (plan.sources["xla"], f"--xla {xla}" in messages(plan, "xla-pin")) == (None, True)


def test_an_xla_that_is_no_module_stops_the_plan(home, tmp_path, xla):
    jax = Repo(tmp_path / "jax", bzlmod_files("upstream", xla.head))
    xla.write({"MODULE.bazel": None})
    assert "has no MODULE.bazel" in plan_for(home, jax=jax, xla=xla).errors[0].message


def test_a_commit_that_ignores_the_chosen_rocm_says_so(home, tmp_path):
    jax = Repo(tmp_path / "jax", bzlmod_files("amd", PIN))
    module = module_file(PIN) + 'register_toolchains("@rules_ml_toolchain//cc:linux_rocm")\n'
    jax.write({"MODULE.bazel": module})
    assert "not with the chosen ROCm" in messages(plan_for(home, jax=jax), "hipcc")
    assert not messages(plan_for(home, jax=jax, backend="cpu"), "hipcc")
    jax.write({"MODULE.bazel": module + 'override_repo(toolchain, config_rocm_hipcc = "config_rocm_hipcc")\n'})
    assert not messages(plan_for(home, jax=jax), "hipcc")


def test_the_targets_come_after_a_config_of_the_users(home, tmp_path):
    plan = plan_for(home, jax=Repo(tmp_path / "jax", jax_files()), bazel_option=["--config=local_sysroot"])
    assert build_argv(plan)[-1] == "--bazel_options=--repo_env=TF_ROCM_AMDGPU_TARGETS=gfx942"


@both_shapes
def test_a_replay_keeps_the_pin_and_takes_the_rest_of_the_module(home, tmp_path, shape):
    jax = Repo(tmp_path / "jax", bzlmod_files(shape, PIN))
    jax.git("switch", "-qc", "fork")
    own = jax.commit("Fork", {"MODULE.bazel": module_file("b" * 40, ["amd.patch"], "fork/xla", numbers="2.0")})
    jax.git("switch", "-q", "main")
    jax.commit("Move the pin", {"MODULE.bazel": module_file("c" * 40)})
    plan = plan_for(home, jax=f"{jax}@main", replay=f"jax:{own}")
    assert built(home, plan, "jax", "MODULE.bazel") == module_file("c" * 40, numbers="2.0")


@both_shapes
def test_a_bisection_enters_xla(cli, tmp_path, xla, shape):
    behaviour = 'sys.exit(1) if os.path.exists(re.search(r"--local_xla_path=(\\S+)", line)[1] + "/fault") else 0\n'
    jax = Repo(tmp_path / "jax", bzlmod_files(shape, xla.head) | {"behaviour.py": behaviour})
    good = jax.head
    fault, last = (xla.commit(name, {name: ""}) for name in ("fault", "more"))
    bad = jax.commit("Move the pin", {"MODULE.bazel": module_file(last)})
    flags = ["--build=pjrt", "--until=build", "--skip-check=disk,memory", "--repeats=1"]
    found = cli.json("bisect", "--jax", jax, "--xla", f"{xla}@pinned", *flags, "--good", good, "--bad", bad)
    assert (found["culprit"]["source"], found["culprit"]["commit"]) == ("xla", fault)


@both_shapes
async def test_the_commits_screen_shows_the_live_pin(home, tmp_path, xla, shape):
    jax = Repo(tmp_path / "jax", bzlmod_files(shape, xla.head))
    async with on_tab(WorkbenchApp(home, recipe_of(jax=jax, xla=f"{xla}@pinned")), "1", f"({xla.head[:10]})") as user:
        await user.presses("l", until="pin Start")


@pytest.fixture
def history(tmp_path, xla):
    """XLA's 700 commits, and a JAX with two commits on each of three pins, of which the first has a patch."""
    line = lengthen(xla, 700)
    jax, last_on = Repo(tmp_path / "jax", jax_files() | FIX), {}
    for place in (0, 300):
        patches = ["//third_party/xla:fix.patch"] if place == 0 else []
        jax.commit("Pin", {"third_party/xla/workspace.bzl": pin_file("openxla/xla", line[place], patches)})
        last_on[place] = jax.commit("Work", {"jax/core.py": str(place)})
    jax.commit("Bzlmod", {"MODULE.bazel": module_file(line[690])})
    last_on[690] = jax.commit("Work", {"jax/core.py": "690"})
    return jax, line, last_on


def test_a_far_xla_gets_a_warning_that_names_the_jax_that_fitting_takes(home, xla, history):
    jax, line, last_on = history
    assert messages(plan_for(home, jax=jax, xla=f"{xla}@{line[650]}"), "xla-pin").startswith("ok")
    said = messages(plan_for(home, jax=jax, xla=f"{xla}@{line[280]}"), "xla-pin")
    assert said.startswith(f"warning: XLA {line[280][:10]} is 410 behind the pin")
    assert last_on[300][:10] in said
    assert f"--jax {jax}@fitting" in said
    flags = {"jax": f"{jax}@fitting", "xla": f"{xla}@{line[280]}"}
    plan = plan_for(home, **flags)
    assert (plan.sources["jax"].commit, "warning:" in messages(plan, "xla-pin")) == (last_on[300], False)
    assert jax_alone(home, recipe_of(**flags), SourceNeeds(), print).commit == last_on[300]


def test_an_old_pins_patches_go_on_a_far_newer_xla_only_with_a_warning(home, xla, history):
    jax, line, last_on = history
    near, far = (plan_for(home, jax=f"{jax}@{last_on[0]}", xla=f"{xla}@{line[place]}") for place in (9, 699))
    assert messages(near, "patches").startswith("ok")
    assert messages(far, "patches").startswith("warning: The pin's patch fix.patch to xla: applied. It was written")
    assert f"fits it is main ({last_on[690][:10]})" in messages(far, "xla-pin")


def test_fitting_prefers_the_branch_of_the_same_name_and_then_a_release(home, xla, history):
    jax, line, last_on = history
    jax.git("branch", "topic", last_on[0])
    xla.git("switch", "-qc", "topic", line[310])
    for named in (f"{xla}@topic", xla):
        assert plan_for(home, jax=f"{jax}@fitting", xla=named).sources["jax"].commit == last_on[0]
    jax.git("tag", "-am", "Release", "jax-v0.10.2", f"{last_on[300]}^")
    # A main that was left behind is no match for JAX's main.
    xla.git("branch", "-f", "main", line[310])
    plan = plan_for(home, jax=f"{jax}@fitting", xla=f"{xla}@main")
    assert plan.sources["jax"].commit == jax.git("rev-parse", f"{last_on[300]}^")


def test_fitting_finds_amds_branch_in_amds_jax(home, tmp_path, xla):
    Repo(tmp_path / "nowhere/jax-ml/jax", jax_files(pin=xla.head))
    amd = Repo(tmp_path / "nowhere/ROCm/jax", jax_files(pin=xla.head, version="0.10.3"))
    for repo in (amd, xla):
        repo.git("branch", "rocm-jaxlib-v0.10.3")
    found = plan_for(home, jax="fitting", xla=f"{xla}@rocm-jaxlib-v0.10.3").sources["jax"]
    assert (found.repo, found.commit) == ("ROCm/jax", amd.head)


def test_with_nothing_to_fit_there_is_no_guess_and_no_green_tick(home, tmp_path, xla):
    jax = Repo(tmp_path / "jax", jax_files())
    with pytest.raises(BadInput, match="needs an XLA to fit"):
        plan_for(home, jax=f"{jax}@fitting")
    with pytest.raises(BadInput, match="has none of the commits that it pins"):
        plan_for(home, jax=f"{jax}@fitting", xla=xla)
    assert messages(plan_for(home, jax=jax, xla=xla), "xla-pin").startswith("warning")


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.lists(st.integers(0, 99), min_size=1, max_size=2), min_size=1, max_size=8), st.integers(0, 99))
def test_distances_agree_with_git_on_any_history(xla, parent_choices, chosen):
    commits = [xla.head]
    for number, choices in enumerate(parent_choices):
        parents = [word for choice in choices for word in ("-p", commits[choice % len(commits)])]
        commits.append(xla.git("commit-tree", "-m", str(number), *parents, "HEAD^{tree}"))
    repository, commit, pins = Repository(xla.path), commits[chosen % len(commits)], commits[::2]
    expected = {pin: measure_distance(repository, commit, pin) for pin in pins}
    assert fitting._distances(repository, commit, pins) == expected
