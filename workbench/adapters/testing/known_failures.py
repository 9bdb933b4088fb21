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

_EXAMPLE = 'Write it like test = "tests/a_test.py::Case::test*", jax = ">=0.10", gfx = "gfx942".'


class KnownFailure(msgspec.Struct, frozen=True):
    """One [[failure]] of the file. An empty `jax` or `gfx` means any."""

    test: str
    jax: str = ""
    gfx: list[str] | str = ""
    reason: str = ""

    def holds_for_version(self, jax_version: str) -> bool:
        versions = self.jax.strip()
        if re.fullmatch(r"[\d.]+", versions):
            # A bare 0.10 means every 0.10 release.
            versions = f"=={versions}.*"
        return SpecifierSet(versions).contains(jax_version or "0")

    def holds_for_targets(self, targets: list[str]) -> bool:
        """Return whether the test is known to fail on every one of `targets`."""
        names = split_names([self.gfx] if isinstance(self.gfx, str) else self.gfx)
        failing_targets = expand_targets([name.lower() for name in names], targets)
        if not failing_targets:
            return True
        return bool(targets) and set(targets) <= set(failing_targets)


def load_known_failures(path: Path, jax_version: str, targets: list[str]) -> dict[str, str]:
    """Return the reason for each pattern of the file that holds for this version and for all of these targets."""
    reasons = {}
    for entry in _read_entries(path):
        try:
            known = msgspec.convert(entry, KnownFailure)
            # Both are asked, so that a mistake in either is found whatever the other says.
            fits_version = known.holds_for_version(jax_version)
            fits_targets = known.holds_for_targets(targets)
        except (msgspec.ValidationError, InvalidSpecifier, BadInput) as error:
            raise BadInput(f"{path}, the entry for {entry.get('test', 'no test')}: {error}", _EXAMPLE) from None
        if fits_version and fits_targets:
            reasons[known.test.strip()] = known.reason.strip() or "a known failure"
    return reasons


def _read_entries(path: Path) -> list[dict[str, object]]:
    file = TypedToml(path, ["failure"])
    entries = file.values.get("failure", [])
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise file.error("failure", "failure must be a list of tables", "Start each with [[failure]].")
    for entry in entries:
        for key in entry:
            if key not in KnownFailure.__struct_fields__:
                raise file.error(key, f"unknown key '{key}'", suggest(key, KnownFailure.__struct_fields__))
    return entries


def known_reason(test: str, patterns: Mapping[str, str]) -> str | None:
    """Return the reason of the first pattern that names this test, or its file, its class or its function."""
    for pattern, reason in patterns.items():
        # Test ids hold brackets, so * is the only wildcard.
        escaped = "*".join(glob.escape(part) for part in pattern.split("*"))
        members = f"{escaped}::*"
        cases = f"{escaped}{glob.escape('[')}*"
        if any(fnmatchcase(test, wildcard) for wildcard in (escaped, members, cases)):
            return reason
    return None
