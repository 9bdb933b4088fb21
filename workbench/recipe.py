"""What the user wants. One table gives the recipe file's keys, the command line's flags and the app's form."""

import json
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec

from workbench.errors import BadInput, suggest
from workbench.typed_files import VERSION, TypedToml, expand_path

WHEEL_KINDS = ("jax", "jaxlib", "plugin", "pjrt")
STAGES = ("sources", "build", "install", "smoke", "test")
PINNED = "pinned"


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

    def variables(self) -> dict[str, str]:
        return dict(entry.split("=", 1) for entry in self.set_env)


# A "names" list splits at commas and spaces. A "words" list is split as a shell would, since its items hold both.
Shape = Literal["text", "number", "names", "words", "table"]


class Field(NamedTuple):
    key: str
    shape: Shape
    metavar: str
    help: str
    choices: tuple[str, ...] = ()
    least: int = 1

    @property
    def flag(self) -> str:
        return "-k" if self.key == "keyword" else "--" + self.key.replace("_", "-")


FIELDS = {
    field.key: field
    for field in (
        Field("jax", "text", "SOURCE", "REPO@REF, a REF of the default repository, or a working tree's path."),
        Field("xla", "text", "SOURCE", "Likewise. By default 'pinned': the commit that JAX names."),
        Field("plugin_repo", "text", "SOURCE", "rocm-jax. Chosen for you when the JAX commit needs it."),
        Field("cherry_pick", "words", "xla:COMMIT", "A commit to apply on top of xla: or jax:."),
        Field("patch", "words", "xla:FILE", "A patch to apply on top of xla: or jax:, after the cherry-picks."),
        Field("build", "names", "LIST", "Wheels to build. The others come prebuilt.", (*WHEEL_KINDS, "all", "none")),
        Field("prebuilt_version", "text", "V", "By default the last release that the commit descends from."),
        Field("index_url", "text", "URL", "The index for prebuilt wheels."),
        Field("find_links", "words", "URL", "A page or folder with prebuilt wheels."),
        Field("wheel", "words", "PATH_OR_URL", "A prebuilt wheel file."),
        Field("gfx", "names", "LIST", "gfx targets or TheRock families. Detected by default."),
        Field("backend", "text", "rocm|cpu", "Where tests must run. cpu is never chosen for you.", ("rocm", "cpu")),
        Field("gpus", "names", "LIST", "Which GPUs to use, numbered as 'workbench gpus' lists them."),
        Field("rocm", "text", "ROCM", "A ROCm folder, a TheRock tarball (file or URL) or pip:VERSION."),
        Field("rocm_index_url", "text", "URL", "The index for pip:VERSION."),
        Field("rocm_find_links", "text", "URL", "A page or folder with the wheels for pip:VERSION."),
        Field("rocm_major", "number", "N", "Names the ROCm wheels where no ROCm is installed.", least=6),
        Field("python", "text", "VERSION_OR_PATH", "The environment's Python."),
        Field("env", "text", "NAME", "An environment of the workbench's own."),
        Field("into", "text", "PYTHON", "Install into this existing Python instead."),
        Field("test", "words", "PATH[::ID]", "A test folder, file, class or single test."),
        Field("suite", "names", "NAME", "smoke (the default), quick, multi-gpu, or one you saved."),
        Field("keyword", "text", "EXPR", "Only tests that match, as pytest's -k."),
        Field("test_timeout", "number", "SECONDS", "The time limit for one test."),
        Field("retries", "number", "N", "How often a failure is tried again in a fresh process.", least=0),
        Field("test_workers", "number", "N", "Test processes at once. By default as many as fit."),
        Field("pytest_option", "words", "OPT", "Anything else for pytest."),
        Field("known_failures", "text", "FILE", "A list of tests that are known to fail."),
        Field("set_env", "words", "NAME=VALUE", "A variable for the tests."),
        Field("skip_check", "names", "ID", "Overrule one check."),
        Field("symbols", "names", "DIR|all", "Debug symbols for a source folder, or for everything."),
        Field("clang", "text", "PATH", "The compiler."),
        Field("cpu_features", "text", "KIND", "release, native or default.", ("release", "native", "default")),
        Field("jobs", "number", "N", "Bazel's jobs. By default what the cores and memory allow."),
        Field("bazel", "text", "PATH", "The Bazel to use. By default a fitting one is found or fetched."),
        Field("bazel_option", "words", "OPT", "Anything else for Bazel."),
        Field("bazel_startup_option", "words", "OPT", "A startup option for Bazel."),
        Field("suites", "table", "", "Named lists of tests."),
        Field("plugin_package", "text", "NAME", "Names a plugin that is not ROCm's, such as the practice project's."),
        Field("build_command", "words", "WORD", "The build command, for a layout that the workbench does not know."),
        Field("wheel_dir", "text", "DIR", "Where that command leaves its wheels, from the JAX checkout."),
    )
}
SOURCE_KEYS = ("jax", "xla", "plugin_repo")
_EITHER_OR = (("test", "suite"), ("env", "into"))
_NAME = re.compile(r"\w[\w.-]{0,79}", re.ASCII)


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
    if is_path(text) and Path(text).is_dir():
        return SourceSpec(text, None)
    # The @ of a URL's login, as in git@host:path, does not start a ref.
    login = re.match(r"[a-z+]+://[^/]*|[\w.-]+@[\w.-]+:", text)
    marks = [mark.start() for mark in re.finditer(r"@(?!\{)", text) if mark.start() >= (login.end() if login else 1)]
    if marks:
        return SourceSpec(text[: marks[-1]], text[marks[-1] + 1 :] or "HEAD")
    if is_path(text):
        return SourceSpec(text, None)
    return SourceSpec(text, "HEAD") if login else SourceSpec("", text)


def read_value(key: str, value: Any, base: Path) -> Any:
    """One value as typed, in its tidy form, with its paths made absolute from `base`."""
    field = FIELDS[key]
    if field.shape == "table":
        if not isinstance(value, dict):
            raise BadInput(f"{key} must be a table.", 'Write [suites], then lines like name = ["tests/a_test.py"].')
        return {name.strip().lower(): read_value("test", tests, base) for name, tests in value.items()}
    if field.shape in ("names", "words"):
        return [_read_item(field, item, base) for item in _split(field, value)]
    text = _scalar(field, value)
    if field.shape == "text":
        return _read_item(field, text, base) if text else getattr(Recipe(), key)
    if not text:
        return getattr(Recipe(), key)
    if not re.fullmatch(r"[0-9]{1,9}(\.0*)?", text) or int(float(text)) < field.least:
        raise BadInput(f"{key} can't be '{text}'.", f"Give a whole number, {field.least} or more.")
    return int(float(text))


def _scalar(field: Field, value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int) or "\0" in str(value):
        raise BadInput(f"{field.key} can't be {value!r}.", f'Write it like {field.key} = "{field.metavar}".')
    return str(value).strip()


def _split(field: Field, value: Any) -> list[str]:
    items = [_scalar(field, item) for item in (value if isinstance(value, list | tuple) else [value])]
    if field.shape == "names":
        return list(dict.fromkeys(word for item in items for word in re.split(r"[,;\s]+", item) if word))
    if not isinstance(value, list | tuple):
        try:
            items = [word.removesuffix(",") for word in shlex.split(items[0])]
        except ValueError as error:
            raise BadInput(f"{field.key}: {error}.", "Close the quote, or write a list.") from None
    if field.key == "test":
        items = [part for item in items for part in re.split(r"(?<=\.py),\s*", item)]
    return [item for item in items if item]


def _read_item(field: Field, text: str, base: Path) -> str:
    key = field.key
    if field.choices:
        text = text.lower().removeprefix("jax-rocm-")
        if text not in field.choices:
            raise BadInput(f"{key} can't be '{text}'.", suggest(text, field.choices))
    elif key in SOURCE_KEYS and is_path(text):
        whole = expand_path(text, base)
        spec = parse_source(whole if Path(whole).is_dir() else text)
        return str(spec._replace(repo=expand_path(spec.repo, base)))
    elif key in ("patch", "cherry_pick"):
        side, _, what = text.partition(":")
        if side.lower() not in ("jax", "xla") or not what.strip():
            raise BadInput(f"{key} '{text}' does not say where it applies.", f"Write it as {field.metavar}, or jax:.")
        return f"{side.lower()}:{expand_path(what.strip(), base) if key == 'patch' else what.strip()}"
    elif key in ("find_links", "wheel", "rocm", "rocm_find_links", "known_failures"):
        return text if is_url(text) or text.startswith("pip:") else expand_path(text, base)
    elif key in ("python", "into", "clang", "bazel") and ("/" in text or is_path(text)):
        return expand_path(text, base)
    elif key in ("env", "plugin_package") and not _NAME.fullmatch(text):
        raise BadInput(f"{key} can't be '{text}'.", "Use letters, digits, dots and dashes.")
    elif key == "set_env" and not re.match(r"[A-Za-z_]\w*=", text):
        raise BadInput(f"set_env '{text}' sets no variable.", "Write it as NAME=VALUE.")
    elif key in ("gfx", "suite", "skip_check"):
        return text.lower()
    return text


def load_recipe(path: Path) -> Recipe:
    file = TypedToml(path, FIELDS)
    if not file.values:
        raise BadInput(f"{path} has no keys.", "Write some, or leave the file out to use the defaults.")
    values = {}
    for key, value in file.values.items():
        try:
            values[key] = read_value(key, value, path.absolute().parent)
        except BadInput as error:
            raise file.error(key, error.message, error.fix) from None
    return Recipe(**values)


def override(recipe: Recipe, flags: Mapping[str, Any], base: Path) -> Recipe:
    """`recipe` with flags laid over it."""
    changes = {key: read_value(key, value, base) for key, value in flags.items()}
    for key in SOURCE_KEYS:
        # A bare ref stays in the repository that the recipe names.
        repo = parse_source(getattr(recipe, key)).repo
        if changes.get(key) and repo and not parse_source(changes[key]).repo:
            changes[key] = f"{repo}@{changes[key]}"
    for pair in _EITHER_OR:
        if any(changes.get(key) for key in pair):
            changes = {key: getattr(Recipe(), key) for key in pair} | changes
    if "set_env" in changes:
        changes["set_env"] = [*recipe.set_env, *changes["set_env"]]
    return msgspec.structs.replace(recipe, **changes)


def chosen_values(recipe: Recipe) -> dict[str, Any]:
    defaults = Recipe()
    return {key: value for key in FIELDS if (value := getattr(recipe, key)) != getattr(defaults, key)}


def as_toml(recipe: Recipe) -> str:
    def line(key: str, value: object) -> str:
        # JSON's strings, numbers and lists are TOML's too.
        return f"{key} = {json.dumps(value, ensure_ascii=False)}\n"

    values = {"version": VERSION} | chosen_values(recipe)
    suites = values.pop("suites", None)
    text = "".join(line(key, value) for key, value in values.items())
    if suites:
        text += "\n[suites]\n" + "".join(line(json.dumps(name), tests) for name, tests in recipe.suites.items())
    return text


def as_flags(recipe: Recipe) -> list[str]:
    """The recipe as a command line. Suites that only the recipe defines are spelled out as tests."""
    spelled_out = [test for name in recipe.suite for test in recipe.suites.get(name, [])]
    others = [name for name in recipe.suite if name not in recipe.suites]
    flat = msgspec.structs.replace(recipe, test=[*recipe.test, *spelled_out], suite=others, suites={})
    flags: list[str] = []
    for key, value in chosen_values(flat).items():
        field = FIELDS[key]
        items = value if field.shape == "words" else [",".join(value) if field.shape == "names" else value]
        for item in items:
            flags += ["-k", item] if key == "keyword" else [f"{field.flag}={item}"]
    return flags
