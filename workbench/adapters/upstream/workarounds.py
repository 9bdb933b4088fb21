"""Known workarounds, kept as data in workarounds.toml. They change only our own copies of sources and wheels."""

import re
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import msgspec
from packaging.version import Version


@dataclass
class Situation:
    """What a workaround's conditions are tested against. `rocm_has` is None when nothing is built against ROCm."""

    jax_version: str
    package: str
    clang_major: int | None = None
    bazelrc: str = ""
    rocm_has: Callable[[str], bool] | None = None


class Workaround(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One entry of workarounds.toml. A condition that is left empty always holds."""

    id: str
    why: str
    # Conditions
    min_clang: int | None = None
    unless_bazelrc_has: str = ""
    rocm_has: str = ""
    rocm_lacks: str = ""
    before_jax: str = ""
    package: str = ""
    unless_file_has: str = ""
    # What it does: add an option, give advice, or replace a pattern in files of a source or of a prebuilt wheel
    bazel_option: str = ""
    guidance: str = ""
    source: str = ""
    files: list[str] = []
    wheel_files: list[str] = []
    find: str = ""
    replace: str = ""

    def holds(self, situation: Situation) -> bool:
        """Return whether the situation meets all of the conditions."""
        if self.min_clang and (situation.clang_major or 0) < self.min_clang:
            return False
        if self.unless_bazelrc_has and self.unless_bazelrc_has in situation.bazelrc:
            return False
        if self.package and self.package != situation.package:
            return False
        return self._holds_for_rocm(situation.rocm_has) and self._holds_for_jax(situation.jax_version)

    def _holds_for_rocm(self, has_file: Callable[[str], bool] | None) -> bool:
        if has_file is None:
            return not self.rocm_has and not self.rocm_lacks
        if self.rocm_has and not has_file(self.rocm_has):
            return False
        return not (self.rocm_lacks and has_file(self.rocm_lacks))

    def _holds_for_jax(self, jax_version: str) -> bool:
        """Return whether JAX is old enough. One whose version is not known counts as new."""
        if not self.before_jax:
            return True
        return bool(jax_version) and Version(jax_version) < Version(self.before_jax)

    def edited(self, content: bytes) -> bytes | None:
        """Return the file with the workaround in it, or None when it needs none."""
        if self.unless_file_has and self.unless_file_has.encode() in content:
            return None
        changed, count = re.subn(self.find.encode(), self.replace.encode(), content)
        return changed if count else None


@cache
def _load_workarounds() -> list[Workaround]:
    table = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
    return msgspec.convert(table["workaround"], list[Workaround])


def workarounds_for(situation: Situation) -> list[Workaround]:
    return [workaround for workaround in _load_workarounds() if workaround.holds(situation)]


def workaround_named(name: str) -> Workaround:
    return next(workaround for workaround in _load_workarounds() if workaround.id == name)
