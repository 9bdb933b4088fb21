import pytest

from tests.support.repos import PIN, jax_files, pin_file, plugin_repo_files
from workbench.adapters.upstream import gfx, test_setup
from workbench.adapters.upstream.layouts import probe_layout, rocm_package
from workbench.adapters.upstream.pins import Pin, read_pin
from workbench.adapters.upstream.releases import newest_release
from workbench.base.errors import BadInput


def test_families_expand_to_targets():
    assert gfx.expand_targets(["gfx94X-dcgpu", "GFX120x-all", "gfx90a"]) == ["gfx1200", "gfx1201", "gfx90a", "gfx942"]
    assert gfx.expand_targets(["gfx110X-dgpu"]) == ["gfx1100", "gfx1101", "gfx1102"]


def test_a_bad_target_gets_the_nearest_one_unless_this_machine_has_it():
    with pytest.raises(BadInput, match="Did you mean gfx942"):
        gfx.expand_targets(["gfx9422"])
    assert gfx.expand_targets(["gfx1399"], detected=["gfx1399"]) == ["gfx1399"]


def test_a_generic_target_covers_its_family():
    covered = [target for target in ("gfx942", "gfx950", "gfx90a", "gfx1151") if gfx.covers(["gfx9-4-generic"], target)]
    assert covered == ["gfx942", "gfx950"]


def test_a_pin_ignores_comments_and_a_revision_file_that_nothing_loads():
    files = {
        "third_party/xla/workspace.bzl": '# github.com/other/xla "//a:b.patch"\n'
        + pin_file("ROCm/xla", PIN, ["//third_party/xla:x.patch"]),
        "third_party/xla/revision.bzl": f'XLA_COMMIT = "{"c" * 40}"',
    }
    assert read_pin(files.get) == Pin("ROCm/xla", PIN, ["third_party/xla/x.patch"])
    files["third_party/xla/workspace.bzl"] = (
        'load(":revision.bzl")\n"https://api.github.com/repos/openxla/xla/tarball/"'
    )
    assert read_pin(files.get) == Pin("openxla/xla", "c" * 40)


def test_rocm_jax_pins_both_from_its_own_folder():
    read = plugin_repo_files(PIN, jax_patches=["//third_party/jax:a.patch"]).get
    assert read_pin(read).repo == "ROCm/xla"
    assert read_pin(read, "jax") == Pin("jax-ml/jax", PIN, ["jax_rocm_plugin/third_party/jax/a.patch"])


@pytest.mark.parametrize("layout", ["flags", "run", "rule", "rocm-rc"])
def test_a_layout_is_probed_and_not_guessed_from_the_version(layout):
    assert probe_layout(jax_files(layout, version="0.6.0").get).name == layout


def test_an_unknown_layout_is_an_expected_case():
    assert probe_layout({"build/build.py": "add_subparsers"}.get).name is None


def test_package_names_follow_rocm_only_where_the_loader_does():
    assert [rocm_package("rocm-rc", major) for major in (6, 7, 10)] == ["jax-rocm60", "jax-rocm7", "jax-rocm10"]
    assert rocm_package("run", 7) == rocm_package("rule", 7) == "jax-rocm60"


def test_releases_sort_as_versions():
    assert newest_release(["jax-v0.9.2", "jax-v0.10.0", "jax-v0.11.0-rc", "rocm-jax-v0.8.0"]) == "0.10.0"


def test_the_commits_own_ci_script_sets_the_test_environment():
    script = 'export XLA_PYTHON_CLIENT_ALLOCATOR=address\nexport JAX_ENABLE_X64="$X"\n'
    script += "export NPROC=32\n--deselect=tests/a.py::b \\\n"
    read = {"ci/run_pytest_rocm.sh": script}.get
    variables = test_setup.rocm_test_variables(read)
    assert variables["XLA_PYTHON_CLIENT_ALLOCATOR"] == "address"
    assert variables["JAX_ENABLE_X64"] == "0"
    assert "NPROC" not in variables
    assert list(test_setup.deselected_upstream(read)) == ["tests/a.py::b"]


def test_requirements_come_from_the_commit_and_always_have_pytest():
    read = {"build/test-requirements.txt": "absl-py  # why\n\npytest-xdist\n"}.get
    assert test_setup.requirements_of(read) == ["absl-py", "pytest-xdist", "pytest"]
