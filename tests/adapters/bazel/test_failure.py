"""A bisection convicts a commit whose build fails, so the machine's faults must not pass for the code's."""

import pytest

from tests.support.repos import Repo, jax_files
from workbench.adapters.bazel.build import Build
from workbench.adapters.bazel.failure import build_failure, kind_of_build_failure
from workbench.adapters.host import resources
from workbench.base.errors import FailureKind
from workbench.base.process import Step

FAILED = "ERROR: /w/BUILD:1:8: Compiling a.cc failed: (Exit 1): gcc failed\n"
COMPILE_ERROR = f"{FAILED}a.cc:3:4: error: expected ';'\n"

THE_CODES = {
    "a compile error": (COMPILE_ERROR, 1),
    "one after a mirror failed": (f"WARNING: Download failed: java.net.UnknownHostException m\n{COMPILE_ERROR}", 1),
    "one that quotes an outage": (f'{COMPILE_ERROR}    3 |   Log("Error downloading x: Input/output error")', 1),
    "a link error": ("a.o: undefined reference to 'F()'", 1),
    "a generator that crashes": ("ERROR: /w/BUILD:1:8: Executing genrule //:a failed: (Segmentation fault): bash", 1),
    "a patch that does not apply": ("Error in patch: Error applying patch /w/a.patch\nERROR: Error applying patch", 1),
    "a broken MODULE.bazel": ("ERROR: /w/MODULE.bazel:2:1: syntax error at 'x'", 48),
    "a broken build.py": ("SyntaxError: invalid syntax", 1),
    "an option in its own .bazelrc": ("ERROR: --own=1 :: Unrecognized option: --own=1", 2),
    "a config in its own .bazelrc": ("ERROR: Config value 'own' is not defined in any .rc file", 2),
}
THE_MACHINES = {
    "a download": ("ERROR: no such package '@@a//': java.io.IOException: Error downloading [https://h/a] to /b", 1),
    "a git fetch": ("Error in fail: error running 'git fetch origin' while working with @a:", 1),
    "the registry": ("ERROR: Error computing the main repository mapping: Error accessing registry https://r/", 1),
    "the package index": ("  ├─▶ Failed to fetch: `https://index/simple/setuptools/`", 2),
    "Bazel's own download": ("urllib.error.URLError: <urlopen error [Errno -3] Temporary failure>", 1),
    "a disk that fills": (f"{FAILED}a.cc:9:1: fatal error: error writing to /tmp/a.s: No space left on device", 1),
    "a lost mount": (f"{FAILED}a.cc:1:10: fatal error: a.h: Stale file handle", 1),
    "a killed compiler": (f"{FAILED}gcc: fatal error: Killed signal terminated program cc1plus", 1),
    "a terminated compiler": (f"{FAILED}clang: error: unable to execute command: Terminated", 1),
    "a compiler without its library": (f"{FAILED}clang: libz.so.1: cannot open shared object file: No such file", 1),
    "a killed server": ("Server terminated abruptly (error code: 14)", 1),
    "a Bazel that can't start": ("Server crashed during startup. Now printing /b/server/jvm.out", 1),
    "an option of the user's": ("ERROR: --ow :: Unrecognized option: --ow", 2),
    "a config of the user's": ("ERROR: Config value 'other' is not defined in any .rc file", 2),
    "Bazel's exit code": ("", 36),
    "that code behind build.py": ("RuntimeError: Command failed with return code 37", 1),
    "and behind an old one": ("subprocess.CalledProcessError: Command '[]' returned non-zero exit status 33.", 1),
    "a killed client": ("subprocess.CalledProcessError: Command '[]' died with <Signals.SIGKILL: 9>.", 1),
    "a killed build.py": ("", -9),
    "a killed container": ("", 137),
}  # fmt: skip


def kind_of(folder, output, code):
    (folder / ".bazelrc").write_text("build --own=1 --config=own  # --config=other\n")
    (folder / "log").write_text(output + "\n")
    build = Build("jax", ["pjrt"], {}, Step("build", str(folder), []), [])
    return build_failure(build, code, folder / "log", 0).kind


@pytest.mark.parametrize("what", THE_CODES)
def test_the_commit_is_blamed_for(tmp_path, what):
    assert kind_of(tmp_path, *THE_CODES[what]) is FailureKind.BUILD


@pytest.mark.parametrize("what", THE_MACHINES)
def test_the_commit_is_not_blamed_for(tmp_path, what):
    assert kind_of(tmp_path, *THE_MACHINES[what]) is FailureKind.INFRASTRUCTURE


def test_an_earlier_build_is_judged_by_its_own_part_of_the_log(tmp_path):
    outage = "RuntimeError: Command failed with return code 32\n"
    (log := tmp_path / "log").write_text(outage + COMPILE_ERROR)
    assert [kind_of_build_failure(log, start, 1) for start in (0, len(outage))] == ["infrastructure", "build"]


def test_a_full_disk_needs_no_words(tmp_path, monkeypatch):
    monkeypatch.setattr(resources, "free_space", lambda _path: 4096)
    assert kind_of(tmp_path, COMPILE_ERROR, 1) is FailureKind.INFRASTRUCTURE


def test_a_runs_record_has_the_kind(cli, tmp_path, machine):
    jax = Repo(tmp_path / "jax", jax_files())
    kinds = []
    for output in (COMPILE_ERROR, "RuntimeError: Command failed with return code 32"):
        jax.write({"behaviour.py": f"sys.exit({output!r})"})
        flags = ["--build=jaxlib", "--backend=cpu", "--until=build", "--skip-check=disk", "--skip-check=memory"]
        kinds.append(cli.json("run", "--jax", jax, *flags, code=1)["error"]["kind"])
    assert kinds == ["build", "infrastructure"]
