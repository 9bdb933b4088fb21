"""Whether a wheel runs wherever its platform tag says, by auditwheel."""

import re
import sys
from pathlib import Path

import msgspec

from workbench.base.errors import WorkbenchError
from workbench.base.process import capture
from workbench.base.storage import Stored, load, save

# The minor version of glibc 2 that each of the older platform tags stands for.
_GLIBC_OF_OLD_TAGS = {"manylinux1": 5, "manylinux2010": 12, "manylinux2014": 17}
_ANY_PLATFORM = "any"


class Audit(Stored, kw_only=True):
    """A wheel's platform tags, and the oldest tag that the versions of its symbols allow.

    ROCm's libraries are never bundled, so they do not count.
    """

    claims: str
    fits: str

    @property
    def is_true(self) -> bool:
        """Whether the wheel runs on every glibc that its tags promise."""
        minors = [_glibc_minor(tag) for tag in self.claims.split(".")]
        promised = [minor for minor in minors if minor is not None]
        if not promised:
            return True
        needed = _glibc_minor(self.fits)
        return needed is not None and needed <= min(promised)

    def __str__(self) -> str:
        return f"tagged {self.claims}, and auditwheel finds that it fits {self.fits}"


class _AuditwheelReport(msgspec.Struct):
    sym_tag: str = _ANY_PLATFORM


def audit(stored_wheel: Path) -> Audit:
    """Return the audit of a wheel in the store. auditwheel is slow, so its answer is kept beside the wheel."""
    platform_tags = stored_wheel.stem.rpartition("-")[2]
    if platform_tags == _ANY_PLATFORM:
        return Audit(claims=_ANY_PLATFORM, fits=_ANY_PLATFORM)
    kept_file = stored_wheel.with_name("audit.json")
    if kept := load(kept_file, Audit):
        return kept
    result = Audit(claims=platform_tags, fits=_run_auditwheel(stored_wheel).sym_tag)
    save(kept_file, result)
    return result


def _run_auditwheel(wheel: Path) -> _AuditwheelReport:
    options = ["--json", "--disable-isa-ext-check", "--allow-pure-python-wheel"]
    result = capture([sys.executable, "-P", "-m", "auditwheel", "show", *options, wheel])
    if result.returncode != 0:
        output = (result.stderr or result.stdout).decode(errors="replace").strip()
        raise WorkbenchError(f"auditwheel can't read {wheel.name}: {output[-300:]}")
    return msgspec.json.decode(result.stdout, type=_AuditwheelReport)


def _glibc_minor(tag: str) -> int | None:
    """Return the oldest minor version of glibc 2 that a platform tag allows, or None for one such as linux_x86_64."""
    if tag == _ANY_PLATFORM:
        return 1
    if found := re.match(r"manylinux_2_(\d+)", tag):
        return int(found[1])
    return _GLIBC_OF_OLD_TAGS.get(tag.partition("_")[0])
