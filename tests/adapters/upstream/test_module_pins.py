import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.modules import DORMANT_PIN, bzlmod_files, module_file
from tests.support.repos import PIN, jax_files, plugin_repo_files
from workbench.adapters.upstream import test_setup
from workbench.adapters.upstream.bzlmod import with_override_of
from workbench.adapters.upstream.layouts import probe_layout
from workbench.adapters.upstream.pins import Pin, UnreadablePin, read_pin, require_pin


@pytest.mark.parametrize(("shape", "repo"), [("amd", "ROCm/xla"), ("upstream", "openxla/xla")])
def test_the_pin_and_the_pythons_come_from_the_module(shape, repo):
    files = bzlmod_files(shape, PIN, ["a.patch", "b.diff"]) | {"build/requirements_lock_3_19_ft.txt": ""}
    assert read_pin(files.get) == Pin(repo, PIN, ["third_party/xla/a.patch", "third_party/xla/b.diff"])
    assert probe_layout(files.get).python_versions == ["3.11", "3.12", "3.19", "3.19-ft"]


@pytest.mark.parametrize(
    ("bazelrc", "expected"),
    [
        ("", PIN),
        ("# common --noenable_bzlmod", PIN),
        ("common:old --noenable_bzlmod", PIN),
        ("common --noenable_bzlmod\ncommon --enable_bzlmod", PIN),
        ("common --noenable_bzlmod\ncommon:new --enable_bzlmod --config=new\nbuild --config=new", PIN),
        ("common --noenable_bzlmod\ncommon:bzlmod --enable_bzlmod --noenable_workspace", DORMANT_PIN),
        ("build -c opt \\\n  --enable_bzlmod=false", DORMANT_PIN),
    ],
)
def test_the_rc_file_says_which_pin_is_live(bazelrc, expected):
    files = bzlmod_files("amd", PIN) | {".bazelrc": bazelrc}
    assert read_pin(files.get).commit == expected
    assert ("3.19" in probe_layout(files.get).python_versions) == (expected == PIN)


def test_the_empty_module_that_bazel_leaves_beside_a_workspace_changes_nothing():
    assert read_pin((jax_files() | {"MODULE.bazel": "# Made by Bazel\n"}).get).commit == PIN


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"git_override(remote='https://github.com/ROCm/xla.git', commit='{PIN}', module_name='xla')",
         Pin("ROCm/xla", PIN)),
        (f'git_override(module_name="xla", remote="../xla", commit="{PIN}", patches=["//:a.patch"])',
         Pin("../xla", PIN, ["a.patch"], patch_strip=0)),
        (f'C = "{PIN}"\narchive_override(module_name="xla", urls="https://git.example/t/xla/-/archive/%s.zip" % C)',
         Pin("https://git.example/t/xla", PIN)),
        (f'C = "{PIN}"\narchive_override(module_name="xla", url="https://github.com/a/b/archive/{{c}}".format(c=C))',
         Pin("a/b", PIN)),
        (f'P = [":a.patch"]\narchive_override(module_name="xla", strip_prefix="xla-" + "{PIN}", urls=["file:///x.zip"],'
         ' patches=P + ["@other//:b.patch"], patch_args=["-p2"], patch_cmds=["rm x"])',
         Pin("file:///x.zip", PIN, ["a.patch", "@other//:b.patch"], 2, ["rm x"])),
        ('include("//deps:xla.MODULE.bazel")', Pin("openxla/xla", PIN)),
    ],
)  # fmt: skip
def test_other_ways_to_write_the_pin(text, expected):
    assert read_pin({"MODULE.bazel": text, "deps/xla.MODULE.bazel": module_file(PIN)}.get) == expected


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ('bazel_dep(name = "xla", version = "1.0")', "no archive_override or git_override"),
        ('local_path_override(module_name = "xla", path = "/src/xla")', "the folder /src/xla"),
        ('git_override(module_name = "xla", remote = "/x", branch = "main")', "no repository and full commit"),
        (f'git_override(module_name="xla", remote="/x", commit="{PIN}", patches=f())', "no plain list of patches"),
        ("\n<<<<<<< HEAD", "syntax error on line 2"),
        ("x = " + "[" * 5000, "MODULE.bazel"),
        ("x = " + "'a' + " * 20000 + "'a'", "nested too deeply"),
        ("x = 'ab'\n" + "x = x + x\n" * 80 + 'git_override(module_name="xla", commit=x)', "no repository"),
        ("\0", "MODULE.bazel"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_a_pin_that_cannot_be_read_says_why_and_never_falls_back_on_the_dormant_one(text, why):
    with pytest.raises(UnreadablePin, match=why):
        require_pin((bzlmod_files("amd", PIN) | {"MODULE.bazel": text}).get)


@given(st.data())
def test_a_damaged_module_gives_a_full_commit_or_no_pin(data):
    text = module_file(PIN, ["a.patch"])
    start = data.draw(st.integers(0, len(text)))
    damaged = (
        text[:start]
        + data.draw(st.text("\"'#()[],=%+{}\n x", max_size=4))
        + text[start + data.draw(st.integers(0, 40)) :]
    )
    read = (bzlmod_files("amd", PIN) | {"MODULE.bazel": damaged}).get
    pin = read_pin(read)
    assert pin is None or pin.commit == PIN
    assert set(probe_layout(read).python_versions) <= {f"3.{minor}" for minor in range(20)}


def test_an_override_is_swapped_with_the_variables_that_it_uses():
    def module(commit, rest):
        return f'C = "{commit}"\n{rest}\ngit_override(\n  module_name="xla", remote="/x", commit=C)\n'

    swapped = with_override_of(module("b" * 40, "kept()"), module(PIN, "other()"), "xla")
    assert read_pin({"MODULE.bazel": swapped}.get).commit == PIN
    assert "kept()" in swapped
    assert "other()" not in swapped
    assert "b" * 40 not in swapped


def test_rocm_jax_takes_the_pythons_whose_lock_files_are_in_jax():
    files = plugin_repo_files(PIN) | {"jax_rocm_plugin/WORKSPACE": '"3.12": "@jax//build:lock.txt",\n'}
    assert probe_layout(files.get).python_versions == ["3.12"]


def test_deselected_tests_are_found_in_the_shared_script_without_its_quotes():
    script = (
        '# --deselect=tests/old.py\nexport skip="\\\n--deselect=tests/a.py::A::one \\\n--deselect=tests/b.py::two"\n'
    )
    found = test_setup.deselected_upstream({"ci/utilities/rocm_test_env.sh": script}.get)
    assert list(found) == ["tests/a.py::A::one", "tests/b.py::two"]


def test_an_escape_that_is_no_character_is_spelled_out():
    module = f'git_override(module_name = "xla", remote = "a\\udce9", commit = "{PIN}")'
    assert read_pin({"MODULE.bazel": module}.get) == Pin("a\\xe9", PIN)
