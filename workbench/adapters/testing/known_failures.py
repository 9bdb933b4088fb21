"""Tests that are known to fail, by JAX version and gfx target, so that they do not hide new failures."""

import glob
import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path

import msgspec
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from workbench.adapters.upstream.gfx import expand_targets
from workbench.base.errors import BadInput, suggest
from workbench.base.typed_files import TypedToml, split_names


class KnownFailure(msgspec.Struct, frozen=True):
    test: str
    jax: str = ""
    gfx: list[str] | str = ""
    reason: str = ""


def load_known_failures(path: Path, jax_version: str, targets: list[str]) -> dict[str, str]:
    """The reason for each pattern that holds for this version and for all of these targets."""
    file = TypedToml(path, ["failure"])
    entries = file.values.get("failure", [])
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise file.error("failure", "failure must be a list of tables", "Start each with [[failure]].")
    patterns = {}
    for entry in entries:
        for key in entry.keys() - set(KnownFailure.__struct_fields__):
            raise file.error(key, f"unknown key '{key}'", suggest(key, KnownFailure.__struct_fields__))
        try:
            known = msgspec.convert(entry, KnownFailure)
            versions = known.jax.strip()
            wanted = SpecifierSet(f"=={versions}.*" if re.fullmatch(r"[\d.]+", versions) else versions)
            names = split_names([known.gfx] if isinstance(known.gfx, str) else known.gfx)
            only_on = expand_targets([name.lower() for name in names], targets)
        except (msgspec.ValidationError, InvalidSpecifier, BadInput) as error:
            example = 'Write it like test = "tests/a_test.py::Case::test*", jax = ">=0.10", gfx = "gfx942".'
            raise BadInput(f"{path}, the entry for {entry.get('test', 'no test')}: {error}", example) from None
        if wanted.contains(jax_version or "0") and (not only_on or (targets and set(targets) <= set(only_on))):
            patterns[known.test.strip()] = known.reason.strip() or "a known failure"
    return patterns


def known_reason(test: str, patterns: Mapping[str, str]) -> str | None:
    """A pattern names a test, or the file or class it is in. `*` is its only wildcard, since ids hold brackets."""
    for pattern, reason in patterns.items():
        wildcard = "*".join(map(glob.escape, pattern.split("*")))
        if any(fnmatchcase(test, wildcard + rest) for rest in ("", "::*", "[[]*")):
            return reason
    return None
