"""Whether a wheel runs wherever its platform tag says, by auditwheel."""

import re
import sys
from pathlib import Path

import msgspec

from workbench.base.errors import WorkbenchError
from workbench.base.process import capture
from workbench.base.storage import Stored, load, save

_OLD_NAMES = {"manylinux1": 5, "manylinux2010": 12, "manylinux2014": 17}


class Audit(Stored, kw_only=True):
    """`fits` goes by the versions of its symbols. ROCm's libraries are never bundled, so they do not count."""

    claims: str
    fits: str

    @property
    def is_true(self) -> bool:
        claimed = [minor for tag in self.claims.split(".") if (minor := _glibc(tag)) is not None]
        return not claimed or (_glibc(self.fits) or 10**6) <= min(claimed)

    def __str__(self) -> str:
        return f"tagged {self.claims}, and auditwheel finds that it fits {self.fits}"


class _Report(msgspec.Struct):
    sym_tag: str = "any"


def audit(stored_wheel: Path) -> Audit:
    claims = stored_wheel.stem.rpartition("-")[2]
    if claims == "any":
        return Audit(claims=claims, fits=claims)
    answer = stored_wheel.with_name("audit.json")
    if (found := load(answer, Audit)) is None:
        options = ["--json", "--disable-isa-ext-check", "--allow-pure-python-wheel"]
        done = capture([sys.executable, "-P", "-m", "auditwheel", "show", *options, stored_wheel])
        if done.returncode:
            said = (done.stderr or done.stdout).decode(errors="replace").strip()[-300:]
            raise WorkbenchError(f"auditwheel can't read {stored_wheel.name}: {said}")
        report = msgspec.json.decode(done.stdout, type=_Report)
        save(answer, found := Audit(claims=claims, fits=report.sym_tag))
    return found


def _glibc(tag: str) -> int | None:
    found = re.match(r"manylinux_2_(\d+)", tag)
    return int(found[1]) if found else 1 if tag == "any" else _OLD_NAMES.get(tag.partition("_")[0])
