"""Records what a release promises: python -m tests.released.record TAG

The release runs from an export of TAG, in a venv of its own. A recording is made once, and never edited.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import psutil

from tests.released import questions, recording
from tests.released.answers import promised_part, shape
from tests.support.command_line import wait_until
from tests.support.downloads import UV_CACHE
from tests.support.repos import Repo, jax_files
from tests.support.stand_ins import agent, listing, make_wheel
from workbench.adapters.host.tools import uv_program

SUM_TEST = """import pytest

STRIDE = 1


def test_total():
    assert sum([1, 2, 3][::STRIDE]) == 6


def test_empty():
    assert sum([]) == 0


def test_on_a_gpu():
    pytest.skip("needs a GPU")
"""
TRAIN = """import jax

def step(x):
    return x + 1

jax.jit(step)(1.0)
for n in range(8):
    print(f"completed step: {n}, seconds: 0.10{n}, TFLOP/s/device: 1.5, Tokens/s/device: 9.0, loss: {8 - n}.0")
"""
BAZEL_PASSES = """print("INFO: Elapsed time: 3.0s, Critical Path: 1.50s")
print("INFO: 9 processes: 6 disk cache hit, 1 internal, 2 local.")
"""
BAZEL_FAILS = """sys.exit("jaxlib/kernels.cc:7:1: error: unknown type name 'duble'")\n"""
# What is left out: caches, locks, venvs, checkouts, the published wheels and most of XLA's dump.
KEPT = (
    "home/*.*", "home/themes/*", "home/tours/*.json", "home/tours/*/recipe.toml", "home/envs/*/env.json",
    "home/store/*/*", "home/bisections/*/*.json", "home/matrices/*/*.json",
    "home/runs/*/*.*", "home/runs/*/log", "home/runs/*/hlo/**/*_optimizations.txt",
    "home/repos/vault.git/[HCcsp]*", "home/repos/vault.git/objects/pack/*.[pi][ad]*",
    "work/*.*", "work/bin/*", "work/wheels/*",
)  # fmt: skip
LARGEST_FILE = 100_000


class Release:
    """The released workbench, run in a user's folder."""

    def __init__(self, tag, folder):
        self.source, self.venv, self.user = folder / "source", folder / "venv", folder / "user"
        self.source.mkdir()
        archive = subprocess.check_output(["git", "archive", tag], cwd=recording.HERE.parents[1])
        subprocess.run(["tar", "-x", "-C", self.source], input=archive, check=True)
        subprocess.run([uv_program(), "venv", "-q", "--python", sys.executable, self.venv], check=True)
        subprocess.run([uv_program(), "pip", "install", "-q", "--python", self.venv, "-e", self.source], check=True)
        self.version = tomllib.loads((self.source / "pyproject.toml").read_text())["project"]["version"]

    def python(self, *arguments):
        variables = os.environ | recording.variables(self.user)
        argv = [self.venv / "bin/python", "-P", *arguments]
        return subprocess.run(argv, cwd=self.user / "work", env=variables, capture_output=True, text=True)

    def workbench(self, line):
        return self.python("-m", "workbench", *shlex.split(line))

    def json(self, line, code=0):
        command, _, rest = line.partition(" ")
        done = self.workbench(f"{command} --json {rest}")
        assert done.returncode == code, f"{line}\n{done.stdout}\n{done.stderr}"
        return json.loads(done.stdout)

    def internals(self, what):
        done = self.python(recording.HERE / "internals.py", what)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def blank_out(self, text):
        """Put placeholders where the text speaks of this machine."""
        values = recording.placeholders(self.user)
        text = text.replace(str(self.venv), "{{venv}}").replace(str(self.source), "{{checkout}}")
        for name in ("user", "venv", "checkout", "python", "walkthrough"):
            text = text.replace(values[name], f"{{{{{name}}}}}")
        text = text.replace(str(UV_CACHE), "{{user}}/home/uv-cache")
        text = re.sub(rf'(host(?:name)?(?:":\s?|=)"){re.escape(values["host"])}"', r'\1{{host}}"', text)
        text = re.sub(rf'(py|[Pp]ython ?|"){re.escape(values["python_version"])}(?!\d)', r"\1{{python_version}}", text)
        return re.sub(r"--dest=[\w/.-]+", "--dest={{user}}/download", text)


def write_what_the_user_has(user):
    shutil.copytree(recording.HERE / "typed", user)
    work = user / "work"
    setup = 'from setuptools import setup\n\nsetup(name="jax", version="0.10.2", packages=["jax"])\n'
    files = {name: text for name, text in jax_files().items() if not name.startswith("tests/")}
    jax = Repo(work / "jax", files | {"setup.py": setup, "tests/sum_test.py": SUM_TEST, "behaviour.py": BAZEL_PASSES})
    jax.git("tag", "good")
    for number in range(1, 5):
        if number == 3:
            jax.replace("tests/sum_test.py", "STRIDE = 1", "STRIDE = 2")
        jax.commit(f"Change {number}", {"jax/core.py": f"change = {number}\n"})
    Repo(work / "xla", {"xla/a.cc": "int a;\n"})
    for name in recording.REPOSITORIES:
        (work / f"{name}.history").write_bytes(
            subprocess.check_output(["git", "fast-export", "--all"], cwd=work / name)
        )
    make_wheel(work / "wheels", "jaxlib", "0.10.2")
    (work / "train.txt").write_text(TRAIN)
    (work / "rocminfo.txt").write_text(listing(agent("gfx942")))
    (work / "no-gpu.txt").write_text(listing())


def work_for_a_while(release):
    """The comments give the numbers that the questions use."""
    jax, run = Repo(release.user / "work/jax"), release.json
    run("run recipe.toml")  # 1
    jax.replace("tests/sum_test.py", "def test_empty", "def test_edited")
    run("run recipe.toml --jax ./jax", code=1)  # 2
    jax.git("checkout", ".")
    run("run recipe.toml --dump-modules jit_step -- python train.txt")  # 3
    run("run recipe.toml -- sh -c 'exit 7'", code=1)  # 4
    run(f"cancel {start_a_long_command(release)['id']}")  # 5
    worker = psutil.Process(start_a_long_command(release)["pid"])  # 6
    for process in (worker, *worker.children(recursive=True)):
        process.kill()
    run("run recipe.toml --build jaxlib --until build")  # 7
    jax.write({"behaviour.py": BAZEL_FAILS})
    run("run recipe.toml --jax ./jax --build jaxlib --until build", code=1)  # 8
    jax.git("checkout", ".")
    run(questions.MATRIX)  # 9 and 10
    for ref in ("good", "main"):
        run(f"run {questions.SMALL_WHEELS} --jax team/jax@{ref} --env small --until install")  # 11 and 12
    run("bisect recipe.toml --good main~2 --bad main~1 --in jax --repeats 1")
    run(f"{questions.HALF_DONE_BISECTION} --detach")
    wait_until(lambda: sum(step["is_done"] for step in run("bisection 2")["steps"]) >= 2)
    assert run("bisection 2 cancel")["culprit"] is None
    release.internals("use-the-app")


def start_a_long_command(release):
    number = release.json("run recipe.toml --detach -- sh -c 'echo asleep; sleep 600'")["id"]
    wait_until(lambda: "asleep" in release.json(f"logs {number}")["lines"])
    return release.json(f"show {number}")


def keep_the_users_folder(release, target):
    vault = ["git", "-C", release.user / "home/repos/vault.git", "-c", "repack.writeBitmaps=false"]
    subprocess.run([*vault, "repack", "-adq"], check=True)
    subprocess.run([*vault, "pack-refs", "--all"], check=True)
    found = {path for pattern in KEPT for path in release.user.glob(pattern) if path.is_file()}
    files = [path for path in found if path.stat().st_size < LARGEST_FILE and path.suffix != ".lock"]
    recording.copy_files(files, release.user, target, release.blank_out)


def ask(release, target):
    """Each group of questions gets the user's folder anew, just as a test does."""
    answers = {}
    for group, lines in questions.GROUPS.items():
        shutil.rmtree(release.user)
        recording.restore(target, release.user)
        answers[group] = []
        for line in lines:
            done = release.workbench(line)
            printed = promised_part(line.split()[0], json.loads(done.stdout)) if "--json" in line else None
            kept = printed if group == "stored" else shape(printed)
            answers[group].append({"command": line, "exit_code": done.returncode, "json": kept})
    return answers


def record(release):
    target = recording.HERE / release.version
    target.mkdir()
    write_what_the_user_has(release.user)
    facts = json.loads(release.internals("facts"))
    work_for_a_while(release)
    keep_the_users_folder(release, target)
    release.json("commits https://git.example.invalid/jax@main")
    facts["clones"] = sorted(path.name for path in release.user.glob("home/repos/*.git"))
    commands = ["", *recording.commands_in(release.workbench("--help").stdout)]
    flags = {name: " ".join(recording.flags_in(release.workbench(f"{name} --help").stdout)) for name in commands}
    for name, content in (("facts", facts), ("flags", flags)):
        (target / f"{name}.json").write_text(
            json.dumps(content, indent=1).replace(str(release.user), "{{user}}") + "\n"
        )
    groups = [
        f'"{group}": [\n' + ",\n".join(map(json.dumps, answers)) + "\n]"
        for group, answers in ask(release, target).items()
    ]
    (target / "answers.json").write_text(release.blank_out("{\n" + ",\n".join(groups) + "\n}\n"))


def main():
    os.environ.update(PATH="/usr/bin:/bin", UV_CACHE_DIR=str(UV_CACHE), GIT_CONFIG_GLOBAL=os.devnull)
    # pip would write this machine's indexes into the logs.
    os.environ["PIP_QUIET"] = "2"
    for role in ("AUTHOR", "COMMITTER"):
        os.environ.update({f"GIT_{role}_NAME": "Test", f"GIT_{role}_EMAIL": "test@example.invalid"})
    with tempfile.TemporaryDirectory() as scratch:
        record(Release(sys.argv[1], Path(scratch)))


if __name__ == "__main__":
    main()
