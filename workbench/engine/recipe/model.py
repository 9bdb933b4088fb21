"""A recipe as data, and the names of sources."""

import os
import re
from itertools import pairwise
from typing import NamedTuple

import msgspec

from workbench.base.errors import BadInput
from workbench.base.redaction import HIDDEN, URL_LOGIN, is_secret, note_secrets

WHEEL_KINDS = ("jax", "jaxlib", "plugin", "pjrt")
BACKENDS = ("rocm", "cpu", "offline")
STAGES = ("sources", "build", "install", "smoke", "test")
PINNED = "pinned"
SOURCE_KEYS = ("jax", "xla", "plugin_repo")
ON_TOP_KEYS = ("replay", "cherry_pick", "patch")
MANYLINUX = "manylinux"
_ARGUMENT_KEYS = ("command", "maxtext_option", "pytest_option")


class Recipe(msgspec.Struct, frozen=True, omit_defaults=True):
    jax: str = ""
    xla: str = PINNED
    plugin_repo: str = ""
    cherry_pick: list[str] = []
    patch: list[str] = []
    build: list[str] = msgspec.field(default_factory=lambda: ["all"])
    prebuilt_version: str = ""
    index_url: str = ""
    find_links: list[str] = []
    wheel: list[str] = []
    gfx: list[str] = []
    backend: str = "rocm"
    gpus: list[str] = []
    rocm: str = ""
    rocm_index_url: str = ""
    rocm_find_links: str = ""
    rocm_major: int | None = None
    python: str = ""
    env: str = ""
    into: str = ""
    test: list[str] = []
    suite: list[str] = []
    keyword: str = ""
    test_timeout: int = 1800
    retries: int = 1
    test_workers: int | None = None
    pytest_option: list[str] = []
    known_failures: str = ""
    set_env: list[str] = []
    skip_check: list[str] = []
    symbols: list[str] = []
    clang: str = ""
    cpu_features: str = "release"
    jobs: int | None = None
    bazel: str = ""
    bazel_option: list[str] = []
    bazel_startup_option: list[str] = []
    suites: dict[str, list[str]] = {}
    plugin_package: str = ""
    build_command: list[str] = []
    wheel_dir: str = ""
    replay: list[str] = []
    command: list[str] = []
    command_dir: str = ""
    command_timeout: int | None = None
    maxtext: str = ""
    maxtext_option: list[str] = []
    xla_log: list[str] = []
    dump_hlo: bool = False
    dump_modules: str = ""
    dump_passes: str = ""
    backtrace: bool = False
    profile: bool = False
    container: str = ""
    container_option: list[str] = []
    image_source: str = ""
    slurm: bool = False
    slurm_build: list[str] = []
    slurm_test: list[str] = []
    good: str = ""
    bad: str = ""
    bisect_in: str = ""
    good_xla: str = ""
    bad_xla: str = ""
    find_fix: bool = False
    metric: str = ""
    manual: bool = False
    repeats: int | None = None
    any_failure: bool = False
    each_jax: list[str] = []
    each_xla: list[str] = []
    each_python: list[str] = []
    each_rocm: list[str] = []
    each_gfx: list[str] = []
    each_container: list[str] = []
    exclude: list[str] = []
    fresh: bool = False
    topology: str = ""
    gpu_spec: str = ""

    @property
    def is_offline(self) -> bool:
        return self.backend == "offline"

    @property
    def loads_rocm_plugin(self) -> bool:
        return self.backend in ("rocm", "offline")

    @property
    def runs_command(self) -> bool:
        return bool(self.command or self.maxtext)

    @property
    def dumps_hlo(self) -> bool:
        return self.dump_hlo or bool(self.dump_modules or self.dump_passes)

    @property
    def uses_slurm(self) -> bool:
        return self.slurm or bool(self.slurm_build or self.slurm_test)

    def words(self) -> list[str]:
        values = msgspec.structs.astuple(self)
        return [
            word
            for value in values
            for word in (value if isinstance(value, list) else [value])
            if isinstance(word, str)
        ]

    def variables(self) -> dict[str, str]:
        return dict(entry.split("=", 1) for entry in self.set_env)


def with_secrets(recipe: Recipe, *, was_stored: bool = False) -> Recipe:
    """A recipe that was stored has lost its secrets. Those that are variables come back from the environment.

    So do a command's: `--hf_token ***` from HF_TOKEN. A command that was just typed may hold asterisks of its own.
    """
    variables = recipe.variables()
    for name in [name for name, value in variables.items() if HIDDEN in value]:
        variables[name] = _exported_secret(name)
    recipe = msgspec.structs.replace(recipe, set_env=[f"{name}={value}" for name, value in variables.items()])
    if was_stored:
        recipe = msgspec.structs.replace(
            recipe, **{key: _with_named_secrets(getattr(recipe, key)) for key in _ARGUMENT_KEYS}
        )
    if lost := [word for word in recipe.words() if HIDDEN in word and (was_stored or word not in recipe.command)]:
        raise BadInput(f"The secret in '{lost[0]}' was not stored.", "Give it again, or keep a login in ~/.netrc.")
    note_secrets(recipe.words())
    return recipe


def _exported_secret(name: str) -> str:
    if name not in os.environ:
        raise BadInput(f"The value of {name} is a secret, and was not stored.", f"export {name}, and try again.")
    return os.environ[name]


def _with_named_secrets(words: list[str]) -> list[str]:
    """Fill in `--name ***` and `name=***` from the variable NAME."""
    restored = []
    for previous, word in pairwise(["", *words]):
        if word == HIDDEN and re.fullmatch(r"--?\w[\w-]*", previous) and is_secret(previous, "a value"):
            word = _exported_secret(_variable_for(previous))
        elif (found := re.fullmatch(r"([\w-]+)=\*\*\*", word)) and is_secret(found[1], "a value"):
            word = f"{found[1]}={_exported_secret(_variable_for(found[1]))}"
        restored.append(word)
    return restored


def _variable_for(option: str) -> str:
    return option.lstrip("-").replace("-", "_").upper()


class SourceSpec(NamedTuple):
    """An empty `repo` means the default repository. No `ref` means the working tree at `repo`."""

    repo: str
    ref: str | None

    def __str__(self) -> str:
        return self.repo if self.ref is None else f"{self.repo}@{self.ref}" if self.repo else self.ref


def is_path(text: str) -> bool:
    return text.startswith((".", "/", "~"))


def is_url(text: str) -> bool:
    return "://" in text or re.match(r"[\w.-]+@[\w.-]+:", text) is not None


def parse_source(text: str) -> SourceSpec:
    if is_path(text) and os.path.isdir(text):
        return SourceSpec(text, None)
    # The @ of a URL's login, as in git@host:path, does not start a ref.
    login = re.match(r"[a-z+]+://[^/]*|[\w.-]+@[\w.-]+:", text)
    start = login.end() if login else 1
    if login and (password := URL_LOGIN.search(text)):
        start = max(start, password.end())
    marks = [mark.start() for mark in re.finditer(r"@(?!\{)", text) if mark.start() >= start]
    if marks:
        return SourceSpec(text[: marks[-1]], text[marks[-1] + 1 :] or "HEAD")
    if is_path(text):
        return SourceSpec(text, None)
    return SourceSpec(text, "HEAD") if login else SourceSpec("", text)
