"""A fetched program is ready only once it has started."""

import os

import pytest

from tests.support.stand_ins import program, touch
from workbench.adapters.host import fetch_tool, tools
from workbench.base.process import PlainConsole

# Like the real client, this one starts only from the install base that its package ships.
CLIENT = 'case "$1" in --install_base=*/abc) ;; *) echo "FATAL: no daemonize" >&2; exit 37;; esac'


@pytest.fixture
def bazel(home):
    """A package with a lock file beside its install base, which Bazel has since made a folder of."""
    download = tools.download(home, "bazel", "9.0")
    prefix = download.ready_mark.parent
    touch(prefix, "lib/jvm/bin/java", *(f"share/bazel/install/{name}/A-server.jar" for name in ("abc.lock", "abc")))
    program(prefix / "bin/bazel-real", CLIENT)
    program(prefix / "bazel", f'exec {prefix}/bin/bazel-real --install_base={prefix}/share/bazel/install/abc.lock "$@"')
    download.ready_mark.touch()
    return download


def test_a_bazel_that_was_marked_ready_with_the_wrong_install_base_is_mended(bazel):
    assert not bazel.is_here
    assert fetch_tool.fetch(bazel.ready_mark.parent, list(bazel.specs)) == 0
    assert bazel.is_here
    (bazel.ready_mark.parent / "lib/jvm/bin/java").unlink()
    assert not bazel.is_here


def test_a_bazel_whose_files_have_grown_old_is_mended(bazel):
    prefix = bazel.ready_mark.parent
    fetch_tool.fetch(prefix, list(bazel.specs))
    os.utime(prefix / "share/bazel/install/abc/A-server.jar")
    assert not bazel.is_here
    assert fetch_tool.fetch(prefix, list(bazel.specs)) == 0
    assert bazel.is_here


def test_a_trial_gives_the_programs_own_words(bazel):
    prefix = bazel.ready_mark.parent
    program(prefix / "bin/bazel-real", 'echo "FATAL: no daemonize" >&2; exit 37')
    program(prefix / "bin/patchelf", "exit 3")
    problems = [fetch_tool.try_program(prefix, name) for name in ("bazel", "patchelf")]
    assert problems == ["FATAL: no daemonize", "exit code 3"]


def test_a_bazel_that_conda_forge_lacks_is_left_to_build_py_for_a_day(home):
    wanted = tools.find_bazel(home, "99.1.0", from_path=False).download
    said = []
    tools.fetch_tools(home, [wanted], PlainConsole(said.append))
    found = tools.find_bazel(home, "99.1.0", from_path=False)
    assert found.is_left_to_build_py
    assert found.download is None
    assert not os.path.exists(found.path)
    os.utime(fetch_tool.not_offered_mark(wanted.ready_mark.parent), (0, 0))
    assert tools.find_bazel(home, "99.1.0", from_path=False).download == wanted
