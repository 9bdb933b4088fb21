"""The XLA (or JAX) commit that a checkout names."""

import re

import msgspec

from workbench.adapters.upstream import bzlmod
from workbench.adapters.upstream.bzlmod import MODULE_FILE, WORKSPACE_FILES, Call, Read

PLUGIN_DIR = "jax_rocm_plugin/"
_COMMIT = r"(?<![0-9a-f])[0-9a-f]{40}(?![0-9a-f])"
_ON_GITHUB = r"github\.com[/:](?:repos/)?([\w-]+/[\w-]+)"


class Pin(msgspec.Struct, frozen=True):
    repo: str
    commit: str
    patches: list[str] = []
    patch_strip: int = 1
    # Shell commands that Bazel runs on the pinned source after its patches.
    patch_commands: list[str] = []


class UnreadablePin(ValueError):
    """Its text says why, as a clause that starts with a file's name."""


def pin_files(name: str = "xla") -> list[str]:
    """Return the files that hold nothing but a WORKSPACE pin."""
    return [f"{root}third_party/{name}/{file}.bzl" for root in ("", PLUGIN_DIR) for file in ("workspace", "revision")]


def files_behind_pin(name: str = "xla") -> list[str]:
    """Return the files that `read_pin` asks for, apart from those that a MODULE.bazel includes."""
    others = (MODULE_FILE, ".bazelrc", *WORKSPACE_FILES)
    return [*pin_files(name), *(root + file for root in ("", PLUGIN_DIR) for file in others)]


def read_pin(read: Read, name: str = "xla") -> Pin | None:
    """Return the pin that Bazel would build with, or None when it can't be read."""
    try:
        return require_pin(read, name)
    except UnreadablePin:
        return None


def require_pin(read: Read, name: str = "xla") -> Pin:
    """Return the pin that Bazel would build with, or raise UnreadablePin."""
    for root in (PLUGIN_DIR, ""):
        if (calls := _live_module(read, root, name)) is not None:
            return _module_pin(calls, root, name)
        if workspace := _code(read(f"{root}third_party/{name}/workspace.bzl")):
            return _workspace_pin(read, workspace, root, name)
    raise UnreadablePin(f"neither {MODULE_FILE} nor third_party/{name}/workspace.bzl names it")


def is_module(read: Read, root: str, name: str = "xla") -> bool:
    """Return whether the checkout takes `name` as a Bazel module."""
    try:
        return _live_module(read, root, name) is not None
    except UnreadablePin:
        return True


def _live_module(read: Read, root: str, name: str) -> list[Call] | None:
    """Return the calls in MODULE.bazel, or None where `name` comes from WORKSPACE."""
    if not bzlmod.uses_bzlmod(read, root):
        return None
    try:
        calls = bzlmod.module_calls(read, root)
    except bzlmod.UnreadableModule as error:
        raise UnreadablePin(f"{root}{MODULE_FILE} {error}") from None
    # Bazel 7 reads both files, and itself leaves an empty MODULE.bazel beside a WORKSPACE.
    is_named = any(call.overrides(name) or call.text("name") == name for call in calls if call.function != "module")
    return calls if is_named or not bzlmod.has_workspace(read, root) else None


def _module_pin(calls: list[Call], root: str, name: str) -> Pin:
    file = root + MODULE_FILE
    override = next((call for call in calls if call.overrides(name)), None)
    if override and override.function == "local_path_override":
        raise UnreadablePin(f"{file} takes it from the folder {override.text('path')}")
    if override is None or override.function not in ("archive_override", "git_override"):
        raise UnreadablePin(f"{file} has no archive_override or git_override for {name}")
    repo, commit = _git_source(override) if override.function == "git_override" else _archive_source(override)
    if not repo or not commit:
        raise UnreadablePin(f"{file} names no repository and full commit in the {override.function} for {name}")
    patches, commands = (override.arguments.get(key, []) for key in ("patches", "patch_cmds"))
    if not isinstance(patches, list) or not isinstance(commands, list):
        raise UnreadablePin(f"{file} has no plain list of patches in the {override.function} for {name}")
    paths = [root + bzlmod.label_path(label) for label in patches]
    return Pin(repo, commit, paths, _patch_strip(override) if paths else 1, commands)


def _git_source(override: Call) -> tuple[str, str]:
    remote, commit = override.text("remote"), override.text("commit")
    return _first(_ON_GITHUB, remote) or remote, commit if re.fullmatch(_COMMIT, commit) else ""


def _archive_source(override: Call) -> tuple[str, str]:
    given = override.arguments.get("urls") or override.arguments.get("url")
    urls = " ".join(given) if isinstance(given, list) else given if isinstance(given, str) else ""
    elsewhere = re.split(r"(?:/-)?/archive/| ", urls)[0]
    return _first(_ON_GITHUB, urls) or elsewhere, _first(f"({_COMMIT})", f"{override.text('strip_prefix')} {urls}")


def _patch_strip(override: Call) -> int:
    """Return how many folders Bazel strips from the paths in the patches. By default it is none."""
    options = override.arguments.get("patch_args")
    if isinstance(options, list) and (number := _first(r"-p(\d)\b", " ".join(options))):
        return int(number)
    strip = override.arguments.get("patch_strip")
    return strip if isinstance(strip, int) and strip < 100 else 0


def _workspace_pin(read: Read, workspace: str, root: str, name: str) -> Pin:
    # Some branches keep a stale revision.bzl that nothing loads.
    file = f"{root}third_party/{name}/{'revision' if 'revision.bzl' in workspace else 'workspace'}.bzl"
    commit = _first(r'(?m)^\w*COMMIT\s*=\s*"([0-9a-f]{40})"', _code(read(file)))
    repo = _first(_ON_GITHUB, workspace) or _first(r'remote\s*=\s*"([^"]+)"', workspace)
    if not commit or not repo:
        raise UnreadablePin(f"{file} names no repository and full commit")
    labels = re.findall(r'"(//[^"]+\.patch)"', workspace)
    return Pin(repo, commit, [root + bzlmod.label_path(label) for label in labels])


def local_folder(read: Read, root: str, name: str = "xla") -> str:
    """Return the folder that a `local_repository` puts in place of a WORKSPACE pin, as JAX's guide advises."""
    if is_module(read, root, name):
        return ""
    for file in (*WORKSPACE_FILES, f"third_party/{name}/workspace.bzl"):
        for arguments in re.findall(r"local_repository\(([^()]*)\)", _code(read(root + file))):
            if re.search(rf"""\bname\s*=\s*["']{name}["']""", arguments):
                return _first(r"""\bpath\s*=\s*["']([^"']*)""", arguments)
    return ""


def _first(pattern: str, text: str) -> str:
    found = re.search(pattern, text)
    return found[1] if found else ""


def _code(text: str | None) -> str:
    """Comments hold example patches and URLs."""
    return re.sub(r"#.*", "", text or "").strip()
