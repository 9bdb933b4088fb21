"""Whatever a build reads beyond its sources changes its key, or else forbids reuse."""

import os
import shlex
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.command_line import wait_until
from tests.support.planning import messages, plan_for
from tests.support.repos import Repo, jax_files
from tests.support.stand_ins import touch
from workbench.adapters.bazel import option_paths, starlark_paths
from workbench.features.wheels.model import WheelsPlan

BUILD = ["--build=pjrt,plugin", "--until=build", "--skip-check=disk,memory"]


@pytest.fixture
def world(home, tmp_path, machine, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    files = Repo(tmp_path)
    files.write({"llvm/a.cc": "", "my files/a.h": '#include "b.h"\n', "my files/b.h": "", "my files/flags": ""})
    files.write({"a.h": ""})
    jax, xla = Repo(tmp_path / "jax", jax_files(hermetic=False)), Repo(tmp_path / "xla", {"xla/a.cc": ""})
    world = SimpleNamespace(jax=jax, xla=xla, files=files, machine=machine, top=tmp_path, flags={})
    world.plan = lambda: plan_for(home, "build", jax=jax, xla=xla, build="pjrt,plugin", **world.flags)
    return world


def arrange(world, where, text):
    text = text.replace("TOP", str(world.top)).replace("ROCM", str(world.machine.rocm))
    if where == "option":
        world.flags["bazel_option"] = text.split()
        return
    place, _, name = where.partition("/")
    repo = {"~": world.files, "jax": world.jax, "xla": world.xla}[place]
    before = (repo.path / name).read_text() if (repo.path / name).exists() else ""
    repo.write({name: f"{before}{text}\n"})


@pytest.mark.parametrize(
    ("where", "text", "reason"),
    [
        (
            "jax/WORKSPACE",
            'local_repository(\n  name = "xla",\n  path = "TOP/xla",\n)',
            "local_repository in WORKSPACE",
        ),
        ("jax/WORKSPACE", "local_repository(name = 'xla', path = '../xla')", "not beside yours"),
        ("jax/WORKSPACE", 'maybe(new_local_repository, name = "a", path = "/gone")', "/gone"),
        ("jax/MODULE.bazel", 'local_path_override(module_name = "xla", path = "TOP/xla")', "local_path_override"),
        ("xla/third_party/llvm/workspace.bzl", "native.new_local_repository(path = ROOT + name)", "only Bazel"),
        ("xla/third_party/llvm/workspace.bzl", 'git_repository(remote = "file://TOP/llvm", branch = "a")', "/llvm"),
        ("xla/xla/BUILD", 'cc_library(linkopts = ["-LTOP/llvm"])', "xla/BUILD"),
        ("jax/.bazelrc", "build --repo_env=LLVM=TOP/llvm", "/llvm (.bazelrc)"),
        ("jax/.bazelrc", "common --override_module=a=%workspace%/../llvm", "not beside yours"),
        ("jax/build/rocm/rocm.bazelrc", "build:rocm_release_wheel --override_repository=a=/gone", "/gone"),
        ("~/.bazelrc", 'build --copt "-ITOP/my files"', "my files"),
        pytest.param("~/.bazelrc", "build --copt=" + "/gone," * 20_000, "more paths than", id="20,000 paths"),
        ("~/.bazelrc", "build --override_repository \\\n  llvm=/usr/lib", "/usr/lib"),
        ("option", "--repo_env=LLVM=/usr/share", "/usr/share"),
        ("option", "--copt=-isystemTOP/llvm", "/llvm (an option)"),
    ],
)
def test_a_folder_outside_forbids_reuse_and_the_plan_says_which(world, where, text, reason):
    arrange(world, where, text)
    first, second = world.plan(), world.plan()
    assert first[WheelsPlan].wheels[-1].key != second[WheelsPlan].wheels[-1].key
    assert reason in messages(first, "store")


def test_what_only_looks_like_an_outside_input_is_still_reused(world):
    for where, text in [
        ("jax/WORKSPACE", '# local_repository(name = "xla", path = "TOP/xla")'),
        ("jax/WORKSPACE", 'new_local_repository(name = "a", path = "third_party/a")'),
        ("jax/MODULE.bazel", 'git_override(module_name = "a", remote = "TOP/llvm", commit = "abc")'),
        ("jax/docs/WORKSPACE", 'local_repository(name = "a", path = "TOP/llvm")'),
        (
            "xla/a.bzl",
            'def local_repository(path):\n  """Like local_repository(path = "TOP/llvm")."""\n  run("/usr/bin")',
        ),
        ("jax/.bazelrc", "build:ci --repo_env=A=TOP/llvm\ntest --test_tmpdir=TOP/llvm\ntry-import %workspace%/a.user"),
        ("~/.bazelrc", "build --disk_cache TOP/llvm --action_env=PATH=/usr/bin:/bin  # --copt=-ITOP/llvm"),
        ("option", "--copt=-fdebug-prefix-map=/proc/self/cwd=TOP/llvm --linkopt=-LROCM/lib"),
    ]:
        arrange(world, where, text)
    first, second = world.plan(), world.plan()
    assert first[WheelsPlan].wheels[-1].key == second[WheelsPlan].wheels[-1].key
    assert messages(first, "store") == ""


@pytest.mark.parametrize(
    ("where", "text", "file", "bazel_starts_over"),
    [
        ("~/.bazelrc", 'import "TOP/my files/flags"', "my files/flags", False),
        ("~/.bazelrc", r"try-import TOP/my\ files/later", "my files/later", False),
        ("jax/.bazelrc", "import 'TOP/my files/flags'", "my files/flags", False),
        ("jax/.bazelrc", "try-import %workspace%/ci/flags", "jax/ci/flags", False),
        ("option", "--copt=-includeTOP/a.h", "a.h", True),
        ("option", "--copt=-include --copt=TOP/a.h", "a.h", True),
        ("option", "--copt=@TOP/a.h", "a.h", True),
        ("jax/.bazelrc", "build --copt=-includeTOP/a.h", "a.h", True),
        ("~/.bazelrc", 'build --copt=-include --copt="TOP/my files/a.h"', "my files/b.h", True),
        ("xla/xla/BUILD", 'cc_library(copts = ["-include TOP/a.h"])', "a.h", True),
    ],
)
def test_a_file_outside_is_keyed_by_its_content(world, where, text, file, bazel_starts_over):
    arrange(world, where, text)
    first, again = world.plan(), world.plan()
    world.files.write({file: "build -c dbg\n"})
    changed = world.plan()
    assert first[WheelsPlan].wheels[-1].key == again[WheelsPlan].wheels[-1].key != changed[WheelsPlan].wheels[-1].key
    assert (first[WheelsPlan].builds[-1].output_base != changed[WheelsPlan].builds[-1].output_base) == bazel_starts_over


def test_bazel_starts_over_when_a_folder_of_libraries_changes(world):
    arrange(world, "option", "--linkopt=-LTOP/llvm")
    first, again = world.plan(), world.plan()
    world.files.write({"llvm/liba.a": "new"})
    assert (
        first[WheelsPlan].builds[-1].output_base
        == again[WheelsPlan].builds[-1].output_base
        != world.plan()[WheelsPlan].builds[-1].output_base
    )


def test_one_library_of_a_local_llvm_changes_the_key(world):
    touch(world.machine.root, "lib/libLLVMCore.so.19")
    first = world.plan()
    (world.machine.root / "lib/libLLVMCore.so.19").write_text("rebuilt")
    assert world.plan()[WheelsPlan].wheels[-1].key != first[WheelsPlan].wheels[-1].key


def test_a_jax_wheel_that_follows_a_link_out_is_never_reused(world, home):
    (world.jax.path / "jax/mine.py").symlink_to(world.top / "a.h")
    first, second = (plan_for(home, "build", jax=world.jax, build="jax") for _ in range(2))
    assert first[WheelsPlan].wheels[0].key != second[WheelsPlan].wheels[0].key
    assert "jax/mine.py" in messages(first, "store")


def test_rc_files_that_loop_or_are_no_text_do_no_harm(world):
    top = os.fsencode(world.top)
    (world.top / ".bazelrc").write_bytes(b"import %s/.bazelrc\nimport %s/caf\xe9\nbuild '--copt=/\0\xff" % (top, top))
    assert "never reused" in messages(world.plan(), "store")


def test_an_rc_file_that_changes_under_a_run_leaves_no_wheel_under_the_old_key(world, cli):
    hold = f"import time\nopen('{world.top}/held', 'w')\nwhile not os.path.exists('{world.top}/go'): time.sleep(0.02)"
    world.jax.write({"behaviour.py": hold})
    cli("run", "--jax", world.jax, *BUILD, "--detach")
    wait_until((world.top / "held").exists)
    cli("run", "--jax", world.jax, *BUILD, "--detach")
    wait_until(lambda: cli.json("show", 2)["waiting_for"])
    world.files.write({".bazelrc": "build -c dbg\n", "go": ""})
    building, queued = cli.json("wait", 1), cli.json("wait", 2)
    assert any("changed during the build" in warning for warning in building["warnings"])

    def planned():
        return {(wheel["origin"], wheel["key"]) for wheel in cli.json("plan", "--jax", world.jax, *BUILD)["wheels"]}

    assert planned() == {("stored", wheel["key"]) for wheel in queued["wheels"]}
    world.files.write({".bazelrc": None})
    assert {origin for origin, _ in planned()} == {"built"}


def test_a_repeat_that_is_planned_again_keeps_the_first_runs_variables(world, cli, monkeypatch):
    hold = f"import time\nopen('{world.top}/held', 'w')\nwhile not os.path.exists('{world.top}/go'): time.sleep(0.02)"
    world.jax.write({"behaviour.py": f"{hold}\nsys.exit(1)"})
    monkeypatch.setenv("NCCL_PROTO", "Simple")
    cli("run", "--jax", world.jax, *BUILD, "--detach")
    wait_until((world.top / "held").exists)
    monkeypatch.setenv("NCCL_PROTO", "LL")
    cli("rerun", 1, "--detach")
    wait_until(lambda: cli.json("show", 2)["waiting_for"])
    world.files.write({".bazelrc": "build -c dbg\n", "go": ""})
    assert cli.json("wait", 2, code=1)["variables"]["NCCL_PROTO"] == "Simple"
    assert "planned again" in cli("logs", 2).stdout


def test_a_header_that_changes_during_a_build_and_back_spoils_bazels_cache(world, cli):
    world.jax.write({"behaviour.py": f"open('{world.top}/a.h', 'w').close()"})
    flags = ["--jax", world.jax, *BUILD, f"--bazel-option=--copt=-include{world.top}/a.h"]
    before = cli.json("plan", *flags)
    cli("run", *flags)
    after = cli.json("plan", *flags)
    assert {wheel["origin"] for wheel in after["wheels"]} == {"built"}
    assert after["builds"][0]["output_base"] != before["builds"][0]["output_base"]


def test_an_earlier_runs_xla_is_not_found_by_a_relative_path(world, cli):
    cli("run", "--jax", world.jax, "--xla", world.xla, *BUILD)
    arrange(world, "jax/WORKSPACE", 'local_repository(name = "other", path = "../xla")')
    world.jax.write({"behaviour.py": "assert not os.path.exists('../xla')"})
    assert cli.json("run", "--jax", world.jax, *BUILD)["status"] == "passed"


@given(st.lists(st.text("ab/ #\"'=%", min_size=1), min_size=1))
def test_quoted_words_of_an_rc_file_come_back_whole(words):
    assert option_paths.rc_lines(f"build:x {shlex.join(words)} # no") == [("build", "x", words)]


@given(st.lists(st.sampled_from(["local_repository", "path", "=", "(", ")", ",", '"/a"', '"', "'''", "#", "\\", "\n"])))
def test_any_build_file_can_be_read(pieces):
    text = " ".join(pieces)
    tokens = starlark_paths.tokens_of(text)
    assert all(found.rule in text for found in starlark_paths.local_repositories(tokens))
    assert all(string in text for string in starlark_paths.unpinned_strings(tokens))


def test_long_lists_and_unclosed_quotes_in_a_build_file_are_read_in_one_pass():
    tokens = starlark_paths.tokens_of("f(" + '"a/b",' * 50_000 + ')\ng("c/d", sha256 = "")\n' + '\\"' * 200_000)
    assert list(starlark_paths.unpinned_strings(tokens)) == ["a/b"] * 50_000


def test_a_continued_docstring_hides_no_local_repository():
    tokens = starlark_paths.tokens_of('"""a\\\nb"""\nlocal_repository(path = "/xla")\n"""c"""')
    assert list(starlark_paths.local_repositories(tokens)) == [("local_repository", "/xla")]
