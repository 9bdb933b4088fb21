"""A release's recording on disk, and how it becomes a user's folder again.

A user's folder holds `home/` and `work/`. In the recording, whatever belongs to one machine is a {{placeholder}}.
"""

import hashlib
import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
REPOSITORIES = ("jax", "xla")
# git leaves out empty folders, and the vault needs these.
_EMPTY_FOLDERS = ("home/repos/vault.git/refs", "home/repos/vault.git/indexes")
_BINARY = (".whl", ".pack", ".idx")


def releases():
    return sorted(file.parent for file in HERE.glob("*/answers.json"))


def placeholders(user):
    """What each placeholder stands for on this machine."""
    walkthrough = json.dumps([str(user / "work/walkthrough.toml")], ensure_ascii=False)
    return {
        "user": str(user),
        "venv": sys.prefix,
        "checkout": str(HERE.parents[1]),
        "python": os.path.realpath(sys.executable),
        "python_version": f"{sys.version_info.major}.{sys.version_info.minor}",
        "host": socket.gethostname(),
        # A walkthrough's place is filed under this digest of its path.
        "walkthrough": hashlib.sha256(walkthrough.encode()).hexdigest()[:24],
    }


def fill_in(text, values):
    return re.sub(r"\{\{(\w+)\}\}", lambda found: values[found[1]], text)


def copy_files(files, source, target, convert):
    """Copy `files` from under `source` to `target`, and pass their names and texts through `convert`."""
    for file in files:
        copy = target / convert(str(file.relative_to(source)))
        copy.parent.mkdir(parents=True, exist_ok=True)
        content = file.read_bytes()
        copy.write_bytes(content if file.suffix in _BINARY else convert(content.decode()).encode())


def restore(release, user):
    """Make `user` the folder that the release left behind, less its caches, its venvs and the published wheels."""
    values = placeholders(user)
    files = sorted(path for name in ("home", "work") for path in (release / name).rglob("*") if path.is_file())
    copy_files(files, release, user, lambda text: fill_in(text, values))
    # Lists of wheels and of environments go by these times, which git does not keep.
    for seconds, file in enumerate(files, 1_700_000_000):
        os.utime(user / fill_in(str(file.relative_to(release)), values), (seconds, seconds))
    for folder in _EMPTY_FOLDERS:
        (user / folder).mkdir(exist_ok=True)
    for name in REPOSITORIES:
        git = ["git", "-C", user / "work" / name]
        subprocess.run(["git", "init", "-q", "--initial-branch=main", user / "work" / name], check=True)
        history = (user / "work" / f"{name}.history").read_bytes()
        subprocess.run([*git, "fast-import", "--quiet"], input=history, check=True)
        subprocess.run([*git, "reset", "-q", "--hard"], check=True)
    (user / "work/bin/bazel").chmod(0o755)


def variables(user):
    """The variables for commands in the user's folder. Its Bazel only says its version, and its git host is local."""
    return {
        "WORKBENCH_HOME": str(user / "home"),
        "PATH": f"{user}/work/bin:{os.environ['PATH']}",
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": f"url.{(user / 'work').as_uri()}/.insteadOf",
        "GIT_CONFIG_VALUE_0": "https://git.example.invalid/",
    }


def flags_in(help_text):
    """Each flag that a --help lists: `--json`, `--jax=` if it takes a value, `--until=build` for each choice."""
    flags = []
    for declaration in re.findall(r"^  (-\S.*?)(?:  |$)", help_text, re.MULTILINE):
        words = re.split(r", | / | ", declaration)
        names = [word for word in words if word.startswith("-")]
        value = " ".join(word for word in words if not word.startswith("-"))
        flags += [f"{name}=" if value else name for name in names]
        if choices := re.fullmatch(r"\[([\w|-]+)\]", value):
            flags += [f"{names[-1]}={choice}" for choice in choices[1].split("|")]
    return flags


def commands_in(help_text):
    return re.findall(r"^  ([a-z][\w-]*)  ", help_text, re.MULTILINE)
