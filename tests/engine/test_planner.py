import zipfile

import pytest

from tests.support.planning import build_argv, messages, plan_for
from tests.support.repos import PIN, Repo, diff, jax_files, pin_file, plugin_repo_files
from tests.support.stand_ins import make_wheel, rocm_tree, touch
from workbench.adapters.sources.vault import Vault
from workbench.adapters.store.wheels import Store
from workbench.base.errors import BadInput
from workbench.base.settings import Home
from workbench.features.jax_tests.model import JaxTestPlan
from workbench.features.wheels.intake import patched_copy
from workbench.features.wheels.model import WheelsPlan

pytestmark = pytest.mark.usefixtures("machine")
B = "--bazel_options="


@pytest.fixture
def xla(tmp_path):
    return Repo(tmp_path / "xla", {"xla/a.cc": "old\n", "xla/b.cc": "b\n"})


def built_text(home, plan, folder, path):
    (source,) = [
        source
        for build in plan[WheelsPlan].builds
        for place, source in build.checkouts.items()
        if place.endswith(f"/{folder}")
    ]
    return Vault(home).tree(source).read(path)


@pytest.mark.parametrize(
    ("layout", "expected", "release_variable", "package"),
    [
        ("flags", ["--enable_rocm", "--build_gpu_plugin=true", "--use_clang=true", "--rocm_amdgpu_targets=gfx942",
                   "--gpu_plugin_rocm_version=60", B + "--override_repository=xla={slot}/xla"], True, "jax-rocm60"),
        ("run", ["--wheels=jaxlib,jax-rocm-plugin,jax-rocm-pjrt", "--rocm_amdgpu_targets=gfx942", "--rocm_version=60",
                 "--rocm_path={rocm}", "--local_xla_path={slot}/xla"], True, "jax-rocm60"),
        ("rule", ["--rocm_amdgpu_targets=gfx942", B + "--repo_env=ML_WHEEL_TYPE=release",
                  B + "--override_module=xla={slot}/xla"], False, "jax-rocm60"),
        ("rocm-rc", ["--bazel_startup_options=--bazelrc=build/rocm/rocm.bazelrc", B + "--repo_env=ROCM_PATH={rocm}",
                     B + "--repo_env=ML_WHEEL_TYPE=release", "--local_xla_path={slot}/xla"], False, "jax-rocm7"),
    ],
)  # fmt: skip
def test_each_layout_gets_its_own_command(home, tmp_path, machine, xla, layout, expected, release_variable, package):
    plan = plan_for(home, jax=Repo(tmp_path / "jax", jax_files(layout)), xla=xla)
    assert (plan.layout, plan.targets, plan.errors) == (layout, ["gfx942"], [])
    assert {word.format(slot=plan[WheelsPlan].slot, rocm=machine.rocm) for word in expected} <= set(build_argv(plan))
    assert [(wheel.package, wheel.origin) for wheel in plan[WheelsPlan].wheels] == [
        (name, "built") for name in ("jax", "jaxlib", f"{package}-plugin", f"{package}-pjrt")
    ]
    jax_wheel, compiled = plan[WheelsPlan].builds
    assert (jax_wheel.step.env["JAX_RELEASE"], "JAXLIB_RELEASE" in compiled.step.env) == ("1", release_variable)


def test_targets_and_clang_come_after_the_config_that_would_reset_them(home, tmp_path, machine):
    argv = build_argv(plan_for(home, jax=Repo(tmp_path / "jax", jax_files(hermetic=False)), gfx="gfx120X-all"))
    ours = [
        "--repo_env=TF_ROCM_AMDGPU_TARGETS=gfx1200,gfx1201",
        f"--action_env=CLANG_COMPILER_PATH={machine.bin}/clang",
    ]
    assert all(argv.index(B + option) > argv.index(B + "--config=rocm_release_wheel") for option in ours)


def test_a_commit_that_fetches_its_own_clang_is_given_none_and_the_pin_is_left_to_bazel(home, tmp_path):
    plan = plan_for(home, jax=Repo(tmp_path / "jax", jax_files()))
    assert not [word for word in build_argv(plan) if "clang" in word.lower() or "xla=" in word or "xla_path" in word]
    assert (plan.sources["xla"].repo, plan.sources["xla"].commit) == ("openxla/xla", PIN)


def test_the_cpu_backend_builds_no_rocm_wheel_and_says_what_it_is(home, tmp_path):
    plan = plan_for(home, jax=Repo(tmp_path / "jax", jax_files()), backend="cpu")
    assert ([wheel.kind for wheel in plan[WheelsPlan].wheels], plan.targets, plan.rocm) == (["jax", "jaxlib"], [], None)
    assert (plan[JaxTestPlan].tests.step.env["JAX_PLATFORMS"], "nothing about a GPU" in messages(plan, "backend")) == (
        "cpu",
        True,
    )


def test_rocm_jax_is_brought_in_where_jax_refuses_the_rocm_wheels(home, tmp_path):
    jax = Repo(tmp_path / "jax", jax_files("rule", "0.8.0", refuses=True) | {"jaxlib/BUILD": "private\n"})
    assert "leaves the ROCm wheels to rocm-jax" in messages(plan_for(home, jax=jax), "plugin-source")

    files = plugin_repo_files(PIN, jax_patches=["//third_party/jax:visible.patch"])
    plugin = Repo(
        tmp_path / "plugin",
        files | {"jax_rocm_plugin/third_party/jax/visible.patch": diff("jaxlib/BUILD", "private", "public")},
    )
    plugin.git("branch", "rocm-jaxlib-v0.8.0")
    home.settings_file.write_text(f'[repositories]\n"ROCm/rocm-jax" = "{plugin}"\n')
    plan = plan_for(Home(), jax=jax)
    assert (plan.layout, plan.sources["xla"].repo, plan.errors) == ("plugin-repo", "ROCm/xla", [])
    assert [(wheel.layout, wheel.sources["xla"].commit[0]) for wheel in plan[WheelsPlan].wheels[1:]] == [
        ("rule", "a"),
        *[("plugin-repo", "b")] * 2,
    ]
    assert {
        "--wheels=jax-rocm-plugin,jax-rocm-pjrt",
        "--rocm_version=7",
        f"{B}--override_repository=jax={plan[WheelsPlan].slot}/plugin-jax",
    } <= set(build_argv(plan))
    assert plan[WheelsPlan].builds[-1].step.cwd.endswith("/jax_rocm_plugin")
    assert [built_text(home, plan, folder, "jaxlib/BUILD") for folder in ("jax", "plugin-jax")] == [
        "private\n",
        "public\n",
    ]


def test_rocm_jax_alone_brings_the_jax_that_it_pins(home, tmp_path):
    jax = Repo(tmp_path / "jax", jax_files("rule", "0.8.0"))
    plugin = Repo(tmp_path / "plugin", plugin_repo_files(jax.head))
    assert plan_for(home, "build", jax=plugin, build="pjrt").errors == []
    assert [check.id for check in plan_for(home, jax=plugin).errors] == ["jax-source"]
    assert plan_for(home, plugin_repo=plugin, jax=f"{jax}@pinned").sources["jax"].commit == jax.head


def test_an_override_gets_the_pins_patches_and_each_is_reported(home, tmp_path, xla):
    patches = {
        "new": diff("xla/a.cc", "old", "new"),
        "had": diff("xla/b.cc", "a", "b"),
        "clash": diff("xla/b.cc", "x", "y"),
    }
    files = {f"third_party/xla/{name}.patch": text for name, text in patches.items()}
    files["third_party/xla/workspace.bzl"] = pin_file(
        "openxla/xla", xla.head, [f"//third_party/xla:{name}.patch" for name in patches]
    )
    xla.commit("Later")
    plan = plan_for(home, jax=Repo(tmp_path / "jax", jax_files() | files), xla=f"{xla}@main")
    for expected in (
        "new.patch to xla: applied",
        "had.patch to xla: already present",
        "clash.patch to xla: in conflict in xla/b.cc",
    ):
        assert expected in messages(plan, "patches")
    assert (built_text(home, plan, "xla", "xla/a.cc"), "1 ahead of the pin" in messages(plan, "xla-pin")) == (
        "new\n",
        True,
    )


def test_the_users_picks_and_patches_go_on_in_order(home, tmp_path, xla):
    jax = Repo(tmp_path / "jax", jax_files(pin=xla.head))
    pick = xla.commit("Pick", {"xla/a.cc": "picked\n"})
    (patch := tmp_path / "fix.patch").write_bytes(diff("xla/a.cc", "picked", "patched").replace("\n", "\r\n").encode())
    plan = plan_for(home, jax=jax, xla=f"{xla}@pinned", cherry_pick=[f"xla:{pick}"], patch=[f"xla:{patch}"])
    assert (built_text(home, plan, "xla", "xla/a.cc"), plan.sources["xla"].edited) == ("patched\n", True)
    with pytest.raises(BadInput, match=r"conflicts with xla \w+ in xla/a.cc"):
        plan_for(home, jax=jax, xla=f"{xla}@pinned", patch=[f"xla:{patch}"])


def test_prebuilt_wheels_follow_the_last_release_and_the_plan_says_so(home, tmp_path):
    jax = Repo(tmp_path / "jax", jax_files())
    jax.git("tag", "jax-v0.10.2")
    assert messages(plan_for(home, jax=jax, build="none"), "prebuilt").startswith("ok")
    jax.commit("Next", {"jax/version.py": '_version = "0.11.0"\n'})
    plan = plan_for(home, jax=jax, build="jax")
    assert [(wheel.version, wheel.origin) for wheel in plan[WheelsPlan].wheels] == [
        ("0.11.0", "built"),
        *[("0.10.2", "prebuilt")] * 3,
    ]
    assert "jaxlib, plugin, pjrt 0.10.2. That is not the chosen commit" in messages(plan, "prebuilt")
    with pytest.raises(BadInput, match="is no release"):
        plan_for(home, jax=jax, build="none")


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({"xla": "main", "build": "jax"}, "would not be tested"),
        ({"xla": "main", "build": "pjrt", "backend": "cpu"}, "would not be tested"),
        ({"patch": "xla:a.patch", "build": "none"}, "would not be tested"),
        ({"bazel_option": ["--copt=a b"]}, "unquoted"),
        ({"bazel_option": ["--per_file_copt=a|b@-g"]}, "unquoted"),
        ({"build": "none,jax"}, "both 'none'"),
        ({"gpus": "3"}, "Choose from: 0"),
        ({"skip_check": "patchel"}, "Did you mean patchelf"),
        ({"rocm": "/no/rocm"}, "neither a folder nor a tarball"),
        ({"clang": "/no/clang", "backend": "cpu"}, "no compiler"),
    ],
)
def test_bad_recipes_are_refused(home, tmp_path, flags, expected):
    with pytest.raises(BadInput, match=expected):
        plan_for(home, jax=Repo(tmp_path / "jax", jax_files()), **flags)


def test_a_given_wheel_takes_the_place_of_a_built_one_if_it_fits_the_python(home, tmp_path):
    jax = Repo(tmp_path / "jax", jax_files())
    plan = plan_for(home, jax=jax, wheel=[str(make_wheel(tmp_path, "jaxlib", "0.10.2"))])
    assert [wheel.origin for wheel in plan[WheelsPlan].wheels] == ["built", "prebuilt", "built", "built"]
    with pytest.raises(BadInput, match="is not for Python"):
        plan_for(home, jax=jax, wheel=[str(make_wheel(tmp_path, "jaxlib", "0.10.2", tag="cp38-cp38-linux_x86_64"))])


def test_a_well_known_name_alone_is_that_repository(home, tmp_path):
    fork = Repo(tmp_path / "nowhere/ROCm/jax", jax_files())
    assert plan_for(home, jax="ROCm/jax").sources["jax"].commit == fork.head


def test_an_unknown_layout_takes_the_recipes_command(home, tmp_path, xla):
    jax = Repo(tmp_path / "jax", jax_files() | {"build/build.py": "something new"})
    with pytest.raises(BadInput, match="--build-command"):
        plan_for(home, jax=jax)
    plan = plan_for(home, jax=jax, xla=xla, build_command="make GFX={gfx} XLA={xla}", wheel_dir="dist")
    assert (plan.layout, plan[WheelsPlan].builds[-1].step.argv) == (
        "custom",
        ["make", "GFX=gfx942", f"XLA={plan[WheelsPlan].slot}/xla"],
    )
    with pytest.raises(BadInput, match="would not use the chosen XLA"):
        plan_for(home, jax=jax, xla=xla, build_command="make")


def test_planning_changes_no_checkout_and_reports_an_ignored_rc_file(home, tmp_path, xla):
    jax = Repo(tmp_path / "jax", jax_files())
    jax.write({".bazelrc.user": "build --x", "jax/core.py": "edited"})
    before = jax.fingerprint() | xla.fingerprint()
    plan = plan_for(home, jax=jax, xla=xla)
    assert (plan.sources["jax"].edited, ".bazelrc.user" in messages(plan, "ignored-files")) == (True, True)
    assert jax.fingerprint() | xla.fingerprint() == before


def test_compiler_workarounds_apply_only_where_they_are_needed(home, tmp_path, machine):
    jax = Repo(tmp_path / "jax", jax_files("flags"))

    def extras():
        return [word.rpartition("no-")[2] for word in build_argv(plan_for(home, jax=jax)) if "--copt=-Wno" in word]

    machine.clang(19)
    assert extras() == []
    jax.write({".bazelrc": ""})
    assert extras() == ["gnu-offsetof-extensions", "error=c23-extensions"]
    machine.clang(18)
    assert extras() == ["gnu-offsetof-extensions"]


def test_the_rocks_workarounds(home, tmp_path, machine, xla):
    template = "third_party/tsl/third_party/gpus/rocm/BUILD.tpl"
    xla.write({template: 'glob(["lib/libamdhip*.so.6*"])'})
    jax = Repo(tmp_path / "jax", jax_files("run", "0.5.0"))
    assert messages(plan_for(home, jax=jax, xla=xla), "workarounds") == ""
    touch(machine.rocm, "lib/rocm_sysdeps/lib/a.so")
    (machine.rocm / "include/roctracer/roctracer.h").unlink()
    plan = plan_for(home, jax=jax, xla=xla)
    assert built_text(home, plan, "xla", template) == 'glob(["lib/libamdhip64.so"])'
    assert all(words in messages(plan, "workarounds") for words in ("libamdhip64-glob", "no roctracer"))
    assert "libamdhip*" in (xla.path / template).read_text()


def test_rocm_10_gets_its_plugin_name_in_built_and_in_prebuilt_wheels(home, tmp_path, machine):
    old, new = 'names = ["jax_rocm7_plugin"]', 'names = ["jax_rocm10_plugin", "jax_rocm7_plugin"]'
    jax = Repo(tmp_path / "jax", jax_files() | {"jaxlib/plugin_support.py": old})
    assert built_text(home, plan_for(home, jax=jax), "jax", "jaxlib/plugin_support.py") == old
    rocm_tree(machine.rocm, "10.1.0")
    assert built_text(home, plan_for(home, jax=jax), "jax", "jaxlib/plugin_support.py") == new

    plan, store = plan_for(home, jax=jax, build="plugin,pjrt", prebuilt_version="0.10.2"), Store(home)
    published = store.add(
        "k", "jaxlib", make_wheel(tmp_path, "jaxlib", "0.10.2", {"jaxlib/plugin_support.py": old}), {}, run=None
    )
    patched = patched_copy(store, published, plan[WheelsPlan].wheels[1])
    texts = [
        zipfile.ZipFile(store.file(entry)).read("jaxlib/plugin_support.py").decode() for entry in (published, patched)
    ]
    assert (plan[WheelsPlan].wheels[3].package, texts) == ("jax-rocm10-pjrt", [old, new])


def test_a_patch_that_powershell_wrote_applies(home, tmp_path, xla):
    jax = Repo(tmp_path / "jax", jax_files(pin=xla.head))
    (patch := tmp_path / "fix.patch").write_text(diff("xla/a.cc", "old", "new"), encoding="utf-16", newline="\r\n")
    plan = plan_for(home, jax=jax, xla=f"{xla}@pinned", patch=[f"xla:{patch}"])
    assert built_text(home, plan, "xla", "xla/a.cc") == "new\n"
