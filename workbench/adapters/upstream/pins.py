"""The XLA (or JAX) commit that a checkout names."""

import re

import msgspec

from workbench.adapters.upstream import bzlmod
from workbench.adapters.upstream.bzlmod import MODULE_FILE, WORKSPACE_FILES, Call, Read

PLUGIN_DIR = "jax_rocm_plugin/"
_COMMIT = r"(?<![0-9a-f])([0-9a-f]{40})(?![0-9a-f])"
# The group is owner/name.
_ON_GITHUB = r"github\.com[/:](?:repos/)?([\w-]+/[\w-]+)"


class Pin(msgspec.Struct, frozen=True):
    """The source that Bazel downloads for a dependency, and how it patches that source."""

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
    return _under_each_root(f"third_party/{name}/workspace.bzl", f"third_party/{name}/revision.bzl")


def files_behind_pin(name: str = "xla") -> list[str]:
    """Return the files that `read_pin` asks for, apart from those that a MODULE.bazel includes."""
    return pin_files(name) + _under_each_root(MODULE_FILE, ".bazelrc", *WORKSPACE_FILES)


def _under_each_root(*files: str) -> list[str]:
    """Return the files' paths in JAX, and then in rocm-jax, whose Bazel workspace is a subfolder."""
    return [*files] + [PLUGIN_DIR + file for file in files]


def read_pin(read: Read, name: str = "xla") -> Pin | None:
    """Return the pin that Bazel would build with, or None when it can't be read."""
    try:
        return require_pin(read, name)
    except UnreadablePin:
        return None


def require_pin(read: Read, name: str = "xla") -> Pin:
    """Return the pin that Bazel would build with, or raise UnreadablePin."""
    for root in (PLUGIN_DIR, ""):
        if (calls := _module_calls_in_use(read, root, name)) is not None:
            return _module_pin(calls, root, name)
        if workspace := _without_comments(read(f"{root}third_party/{name}/workspace.bzl")):
            return _workspace_pin(read, workspace, root, name)
    raise UnreadablePin(f"neither {MODULE_FILE} nor third_party/{name}/workspace.bzl names it")


def is_module(read: Read, root: str, name: str = "xla") -> bool:
    """Return whether the checkout takes `name` as a Bazel module."""
    try:
        return _module_calls_in_use(read, root, name) is not None
    except UnreadablePin:
        return True


def _module_calls_in_use(read: Read, root: str, name: str) -> list[Call] | None:
    """Return the calls in MODULE.bazel, or None where `name` comes from WORKSPACE."""
    if not bzlmod.uses_bzlmod(read, root):
        return None
    try:
        calls = bzlmod.module_calls(read, root)
    except bzlmod.UnreadableModule as error:
        raise UnreadablePin(f"{root}{MODULE_FILE} {error}") from None
    # Bazel 7 reads both files, and itself leaves an empty MODULE.bazel beside a WORKSPACE.
    is_named = any(call.overrides(name) or call.text("name") == name for call in calls if call.function != "module")
    if not is_named and bzlmod.has_workspace(read, root):
        return None
    return calls


def _module_pin(calls: list[Call], root: str, name: str) -> Pin:
    """Return the pin in the override of `name` in MODULE.bazel."""
    file = root + MODULE_FILE
    override = _find_override(calls, file, name)
    if override.function == "git_override":
        repo, commit = _git_source(override)
    else:
        repo, commit = _archive_source(override)
    if not repo or not commit:
        raise UnreadablePin(f"{file} names no repository and full commit in the {override.function} for {name}")
    labels = override.arguments.get("patches", [])
    commands = override.arguments.get("patch_cmds", [])
    if not isinstance(labels, list) or not isinstance(commands, list):
        raise UnreadablePin(f"{file} has no plain list of patches in the {override.function} for {name}")
    if not labels:
        return Pin(repo, commit, patch_commands=commands)
    return Pin(repo, commit, _patch_paths(root, labels), _patch_strip(override), commands)


def _find_override(calls: list[Call], file: str, name: str) -> Call:
    """Return the archive_override or git_override of `name`, or raise UnreadablePin."""
    override = next((call for call in calls if call.overrides(name)), None)
    if override and override.function == "local_path_override":
        raise UnreadablePin(f"{file} takes it from the folder {override.text('path')}")
    if override is None or override.function not in ("archive_override", "git_override"):
        raise UnreadablePin(f"{file} has no archive_override or git_override for {name}")
    return override


def _git_source(override: Call) -> tuple[str, str]:
    """Return the repository and the full commit of a git_override. Either is empty if it is not given."""
    remote = override.text("remote")
    repo = _first_group(_ON_GITHUB, remote) or remote
    commit = override.text("commit")
    if not re.fullmatch(_COMMIT, commit):
        return repo, ""
    return repo, commit


def _archive_source(override: Call) -> tuple[str, str]:
    """Return the repository and the full commit of an archive_override. Either is empty if it is not given."""
    urls = " ".join(_archive_urls(override))
    # GitLab and its like serve an archive at REPOSITORY/-/archive/... or REPOSITORY/archive/...
    before_archive = re.split(r"(?:/-)?/archive/| ", urls)[0]
    repo = _first_group(_ON_GITHUB, urls) or before_archive
    commit = _first_group(_COMMIT, override.text("strip_prefix")) or _first_group(_COMMIT, urls)
    return repo, commit


def _archive_urls(override: Call) -> list[str]:
    urls = override.arguments.get("urls") or override.arguments.get("url")
    if isinstance(urls, list):
        return urls
    if isinstance(urls, str):
        return [urls]
    return []


def _patch_paths(root: str, labels: list[str]) -> list[str]:
    return [root + bzlmod.label_path(label) for label in labels]


def _patch_strip(override: Call) -> int:
    """Return how many folders Bazel strips from the paths in the patches. By default it is none."""
    options = override.arguments.get("patch_args")
    if isinstance(options, list) and (number := _first_group(r"-p(\d)\b", " ".join(options))):
        return int(number)
    strip = override.arguments.get("patch_strip")
    if isinstance(strip, int) and strip < 100:
        return strip
    return 0


def _workspace_pin(read: Read, workspace: str, root: str, name: str) -> Pin:
    """Return the pin of a WORKSPACE build. `workspace` is the code of third_party/NAME/workspace.bzl."""
    # Some branches keep a stale revision.bzl that nothing loads.
    file_name = "revision.bzl" if "revision.bzl" in workspace else "workspace.bzl"
    file = f"{root}third_party/{name}/{file_name}"
    commit = _first_group(r'(?m)^\w*COMMIT\s*=\s*"([0-9a-f]{40})"', _without_comments(read(file)))
    repo = _first_group(_ON_GITHUB, workspace) or _first_group(r'remote\s*=\s*"([^"]+)"', workspace)
    if not commit or not repo:
        raise UnreadablePin(f"{file} names no repository and full commit")
    labels = re.findall(r'"(//[^"]+\.patch)"', workspace)
    return Pin(repo, commit, _patch_paths(root, labels))


def local_folder(read: Read, root: str, name: str = "xla") -> str:
    """Return the folder that a `local_repository` puts in place of a WORKSPACE pin, as JAX's guide advises."""
    if is_module(read, root, name):
        return ""
    for file in (*WORKSPACE_FILES, f"third_party/{name}/workspace.bzl"):
        for arguments in re.findall(r"local_repository\(([^()]*)\)", _without_comments(read(root + file))):
            if re.search(rf"""\bname\s*=\s*["']{name}["']""", arguments):
                return _first_group(r"""\bpath\s*=\s*["']([^"']*)""", arguments)
    return ""


def _first_group(pattern: str, text: str) -> str:
    """Return the first group of the first match, or an empty string."""
    found = re.search(pattern, text)
    return found[1] if found else ""


def _without_comments(text: str | None) -> str:
    """Return Starlark without its comments, which hold example patches and URLs."""
    return re.sub(r"#.*", "", text or "").strip()
