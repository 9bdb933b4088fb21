"""Proof that a build made the wheels it was asked for. Exit code 0 is no such proof."""

from collections.abc import Collection
from pathlib import Path

from packaging.version import Version

from workbench.adapters.bazel.build import Build
from workbench.adapters.wheels.metadata import WheelName, parse_name
from workbench.base.errors import BadInput, FailureKind, WorkbenchError
from workbench.features.wheels.model import PlannedWheel


def wheels_in(build: Build) -> dict[Path, int]:
    """Return when each wheel in the build's output folders was written."""
    return {path: path.stat().st_mtime_ns for folder in build.outputs for path in sorted(Path(folder).glob("*.whl"))}


def find_built(
    build: Build, wanted: PlannedWheel, abi: str, before: dict[Path, int], reported: Collection[str]
) -> Path:
    """Return the wanted wheel, or raise if the build did not make it.

    `before` is what the output folders held before the build, and `reported` what Bazel said is up to date.
    """
    old = {(path.name, written) for path, written in before.items()}
    seen = []
    for path, written in wheels_in(build).items():
        try:
            name = parse_name(path)
        except BadInput:
            continue
        # A copy keeps its time, so an old wheel is known for one wherever it turns up.
        if build.may_hold_stale_wheels and (path.name, written) in old and path.name not in reported:
            seen.append(f"{path.name} (left by an earlier build)")
            continue
        if _is_wanted(name, wanted, abi):
            return path
        seen.append(path.name)
    found = f"It left only {', '.join(dict.fromkeys(seen))}." if seen else "It left no wheel at all."
    raise WorkbenchError(
        f"The build ended well but made no {wanted.package} {wanted.version} wheel for {abi}. {found}",
        "Check any Bazel options of your own, in the recipe and in ~/.bazelrc.",
        kind=FailureKind.BUILD,
    )


def _is_wanted(name: WheelName, wanted: PlannedWheel, abi: str) -> bool:
    # Some commits call the wheels for ROCm 6 rocm6, and others rocm60.
    if name.package.replace("rocm6-", "rocm60-") != wanted.package.lower().replace("_", "-"):
        return False
    if wanted.version and name.version.base_version != Version(wanted.version).base_version:
        return False
    return name.runs_on(abi) and not name.version.is_devrelease
