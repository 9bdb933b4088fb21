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
        has = situation.rocm_has
        return all(
            (
                not self.min_clang or (situation.clang_major or 0) >= self.min_clang,
                not self.unless_bazelrc_has or self.unless_bazelrc_has not in situation.bazelrc,
                not self.rocm_has or (has is not None and has(self.rocm_has)),
                not self.rocm_lacks or (has is not None and not has(self.rocm_lacks)),
                not self.before_jax or Version(situation.jax_version or "9999") < Version(self.before_jax),
                not self.package or self.package == situation.package,
            )
        )

    def edited(self, content: bytes) -> bytes | None:
        """The file with the workaround in it, or None when it needs none."""
        if self.unless_file_has and self.unless_file_has.encode() in content:
            return None
        changed, count = re.subn(self.find.encode(), self.replace.encode(), content)
        return changed if count else None


@cache
def _all() -> list[Workaround]:
    table = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
    return msgspec.convert(table["workaround"], list[Workaround])


def workarounds_for(situation: Situation) -> list[Workaround]:
    return [workaround for workaround in _all() if workaround.holds(situation)]


def workaround_named(name: str) -> Workaround:
    return next(workaround for workaround in _all() if workaround.id == name)
