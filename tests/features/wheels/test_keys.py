"""A stale wheel is the worst fault there can be, so each input is changed in turn."""

from types import SimpleNamespace

import pytest

from tests.support.planning import build_argv, messages, plan_for
from tests.support.repos import Repo, diff, jax_files
from tests.support.stand_ins import make_wheel, program, rocm_tree
from workbench.adapters.bazel.slot import Slot
from workbench.adapters.host import resources
from workbench.adapters.sources.vault import Vault
from workbench.adapters.store.wheels import Store
from workbench.features.wheels.model import WheelsPlan

COMPILED = {"jaxlib", "plugin", "pjrt"}


@pytest.fixture
def world(home, tmp_path, machine, monkeypatch):
    """All four wheels are stored. `rebuilt` plans again, and says which would be built."""
    monkeypatch.setenv("HOME", str(tmp_path))
    jax, xla = Repo(tmp_path / "jax", jax_files(hermetic=False)), Repo(tmp_path / "xla", {"xla/a.cc": "old\n"})
    Repo(tmp_path).write(
        {".bazelrc": f"import {tmp_path}/more.bazelrc\n", "more.bazelrc": "", "a.patch": diff("xla/a.cc", "old", "new")}
    )
    world = SimpleNamespace(jax=jax, xla=xla, machine=machine, patch=monkeypatch, files=Repo(tmp_path), flags={})
    world.plan = lambda: plan_for(home, "build", **{"jax": jax, "xla": xla, "cpu_features": "native"} | world.flags)
    world.rebuilt = lambda: {wheel.kind for wheel in world.plan()[WheelsPlan].wheels if wheel.origin == "built"}
    first = world.plan()
    for wheel in first[WheelsPlan].wheels:
        Store(home).add(wheel.key, wheel.kind, make_wheel(tmp_path, wheel.package, wheel.version), {}, run=1)
    Slot(first[WheelsPlan].slot).begin(first[WheelsPlan].builds[-1])
    world.first = first
    return world


CHANGES = {
    "an XLA source": (lambda w: w.xla.write({"xla/a.cc": "new\n"}), COMPILED),
    "an untracked XLA file": (lambda w: w.xla.write({"xla/unheard_of.inc": ""}), COMPILED),
    "a file's mode": (lambda w: (w.xla.path / "xla/a.cc").chmod(0o755), COMPILED),
    "a jaxlib source": (lambda w: w.jax.write({"jaxlib/kernels.cc": "new"}), COMPILED),
    "JAX's .bazelrc": (lambda w: w.jax.replace(".bazelrc", "build", "build -c dbg"), {"jax", *COMPILED}),
    "jax/version.py": (lambda w: w.jax.replace("jax/version.py", "_minimum", "#"), {"jax", *COMPILED}),
    "a BUILD file under jax/": (lambda w: w.jax.write({"jax/BUILD": "x"}), {"jax", *COMPILED}),
    "a patch": (lambda w: w.flags.update(patch=f"xla:{w.files}/a.patch"), COMPILED),
    "the targets": (lambda w: w.flags.update(gfx="gfx90a"), COMPILED),
    "an option": (lambda w: w.flags.update(bazel_option="--copt=-O1"), COMPILED),
    "a startup option": (lambda w: w.flags.update(bazel_startup_option="--batch"), COMPILED),
    "symbols": (lambda w: w.flags.update(symbols="xla/service"), COMPILED),
    "the kind of CPU features": (lambda w: w.flags.update(cpu_features="release"), COMPILED),
    "the native CPU": (lambda w: w.patch.setattr(resources, "cpu_features", lambda: ["other"]), COMPILED),
    "glibc": (lambda w: w.patch.setattr(resources, "platform_identity", lambda: "glibc 9"), COMPILED),
    "another ROCm": (lambda w: w.flags.update(rocm=rocm_tree(w.files.path / "rocm2")), COMPILED),
    "ROCm, in place": (lambda w: (w.machine.rocm / "include/hip/hip_version.h").write_text("new"), COMPILED),
    "the compiler, in place": (lambda w: program(w.machine.bin / "clang", "echo 18 # rebuilt"), COMPILED),
    "Bazel": (lambda w: program(w.machine.bin / "bazel", "echo bazel 7.9.0"), COMPILED),
    "~/.bazelrc": (lambda w: w.files.replace(".bazelrc", "import", "try-import"), COMPILED),
    "a file that ~/.bazelrc imports": (lambda w: w.files.write({"more.bazelrc": "build -c dbg"}), COMPILED),
    "Python": (lambda w: w.flags.update(python="3.15"), {"jaxlib", "plugin"}),
    "JAX's Python": (lambda w: w.jax.write({"jax/core.py": "new"}), {"jax"}),
    "JAX's tests": (lambda w: w.jax.write({"tests/core_test.py": "new"}), set()),
    "docs": (lambda w: w.xla.write({"docs/a.md": "new"}), set()),
    "the commit alone": (lambda w: w.jax.commit("Empty"), set()),
    "jobs": (lambda w: w.flags.update(jobs=3), set()),
    "the caller's PATH and CC": (
        lambda w: (w.patch.setenv("CC", "x"), w.patch.setenv("PATH", "/a", prepend=":")),
        set(),
    ),
}


@pytest.mark.parametrize("what", CHANGES)
def test_a_change_rebuilds_exactly_the_wheels_that_it_can_reach(world, what):
    change, expected = CHANGES[what]
    assert world.rebuilt() == set()
    change(world)
    assert world.rebuilt() == expected


@pytest.mark.parametrize(
    "reach_outside",
    [
        lambda w: w.flags.update(bazel_option=f"--override_repository=llvm={w.xla}"),
        lambda w: w.files.write({"more.bazelrc": f"build --override_repository=llvm={w.xla}"}),
        lambda w: w.jax.replace("third_party/xla/workspace.bzl", "urls", 'local_repository(path = "/src/xla")\nurls'),
        lambda w: (w.xla.path / "xla/link.h").symlink_to("/src/a.h"),
    ],
)
def test_a_build_that_reads_an_outside_folder_is_never_reused(world, reach_outside):
    reach_outside(world)
    first, second = world.plan(), world.plan()
    assert (
        first[WheelsPlan].wheels[-1].key != second[WheelsPlan].wheels[-1].key,
        "never reused" in messages(first, "store"),
    ) == (True, True)


def test_an_upgrade_in_place_reaches_bazels_own_caches(world):
    (world.machine.rocm / "lib/libamdhip64.so").write_text("new")
    changed = set(build_argv(world.plan())) - set(build_argv(world.first))
    assert sorted(word.split("=")[1] for word in changed) == ["--action_env", "--host_action_env", "--output_base"]


def test_jaxlib_is_never_built_with_other_flags_than_the_rest(world, home):
    Store(home).remove(world.first[WheelsPlan].wheels[1].key)
    assert "--wheels=jaxlib,jax-rocm-pjrt" in build_argv(world.plan())


def test_the_plan_says_what_differs_from_the_last_build(world, home):
    (world.files.path / world.first[WheelsPlan].builds[-1].output_base).mkdir()
    Vault(home).keep(world.first.resolved.xla, "refs/runs/1/xla")
    world.xla.write({"xla/a.cc": "new\n"})
    assert messages(world.plan(), "build-changes").startswith(
        "ok: Changed since the last build: xla, in 1 file (xla/a.cc)"
    )
    world.flags.update(gfx="gfx90a")
    assert "targets (gfx942 → gfx90a). Expect a full rebuild" in messages(world.plan(), "build-changes")
