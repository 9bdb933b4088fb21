"""The XLA (or JAX) commit that a checkout names."""

import re
from collections.abc import Callable

import msgspec

Read = Callable[[str], str | None]
PLUGIN_DIR = "jax_rocm_plugin/"


class Pin(msgspec.Struct, frozen=True):
    repo: str
    commit: str
    patches: list[str] = []


def pin_files(name: str = "xla") -> list[str]:
    """Every file that `read_pin` may ask for."""
    return [f"{root}third_party/{name}/{file}.bzl" for root in ("", PLUGIN_DIR) for file in ("workspace", "revision")]


def read_pin(read: Read, name: str = "xla") -> Pin | None:
    for root in (PLUGIN_DIR, ""):
        if (workspace := _code(read(f"{root}third_party/{name}/workspace.bzl"))) == "":
            continue
        # Some branches keep a stale revision.bzl that nothing loads.
        holder = _code(read(f"{root}third_party/{name}/revision.bzl")) if "revision.bzl" in workspace else workspace
        commit = re.search(r'^\w*COMMIT\s*=\s*"([0-9a-f]{40})"', holder, re.MULTILINE)
        repo = re.search(r"github\.com/(?:repos/)?([\w-]+/[\w-]+)", workspace)
        repo = repo or re.search(r'remote\s*=\s*"([^"]+)"', workspace)
        if commit and repo:
            labels = re.findall(r'"//([^"]+\.patch)"', workspace)
            return Pin(repo[1], commit[1], [root + label.replace(":", "/") for label in labels])
    return None


def _code(text: str | None) -> str:
    """Comments hold example patches and URLs."""
    return re.sub(r"#.*", "", text or "").strip()
