"""A run's wheels as a folder that any web server can serve, with the recipe that makes them again."""

import os
import shutil
from pathlib import Path

from workbench.adapters.sources.vault import Vault
from workbench.adapters.store.wheels import Store
from workbench.adapters.wheels.audit import audit
from workbench.adapters.wheels.metadata import Wheel
from workbench.base.errors import BadInput
from workbench.base.redaction import public_json
from workbench.base.storage import remove_tree
from workbench.base.vocabulary import Origin, StageName, Status
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.plan import stored_plan
from workbench.engine.records.record import Record
from workbench.features.export.index import path_in_export, write_index
from workbench.features.export.model import Export, ExportedSource, ExportedWheel
from workbench.features.export.recipe import SharedRecipe


def export_run(folder: RunFolder, target: Path) -> Export:
    """Write a run's export to a new or empty folder. Nothing appears there unless all of it could be written."""
    record = folder.record()
    _require_stored_wheels(Store(folder.home), record)
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise BadInput(f"{target} already holds something, and is left as it is.", "Name a new or empty folder.")
    staging = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        staging.mkdir(parents=True)
        export = _write_export(staging, folder, record)
        target.mkdir(exist_ok=True)
        for path in staging.iterdir():
            shutil.move(path, target)
        return export
    finally:
        remove_tree(staging)


def _require_stored_wheels(store: Store, record: Record) -> None:
    if not record.has_passed(StageName.BUILD) or not record.wheels:
        raise BadInput(f"Run {record.id} has no finished set of wheels.", "Export one whose build passed.")
    for wheel in record.wheels:
        entry = store.find_whole(wheel.key)
        if entry is None or entry.sha256 != wheel.sha256:
            message = f"{Path(wheel.file).name} is no longer stored."
            raise BadInput(message, f"Build it again: workbench rerun {record.id}")


def _write_export(root: Path, folder: RunFolder, record: Record) -> Export:
    plan = stored_plan(folder)
    recipe = SharedRecipe(Vault(folder.home), plan, record)
    recipe.write(root)
    write_index(root, record.wheels)
    export = Export(
        status=record.status,
        until=record.until,
        python=plan.env.base.version,
        rocm=record.rocm,
        targets=record.targets,
        sources={
            name: ExportedSource(source.commit, source.edited) for name, source in record.sources.items() if source
        },
        wheels=[],
        warnings=[],
    )
    if record.status != Status.PASSED:
        export.warnings.append(f"Run {record.id} is {record.status}: {record.outcome()}.")
    export.warnings += recipe.warnings
    for wheel in record.wheels:
        _add_wheel(export, wheel)
    (root / "versions.json").write_bytes(public_json(export, indented=True) + b"\n")
    return export


def _add_wheel(export: Export, wheel: Wheel) -> None:
    """List a wheel, with a warning if it was built here and its platform tag promises too much."""
    audited = None if wheel.origin == Origin.PREBUILT else audit(Path(wheel.file))
    if audited and not audited.is_true:
        export.warnings.append(f"{Path(wheel.file).name} is {audited}.")
    export.wheels.append(
        ExportedWheel(
            kind=wheel.kind,
            name=wheel.name.package,
            version=str(wheel.name.version),
            file=path_in_export(wheel),
            sha256=wheel.sha256,
            fits=audited.fits if audited else None,
        )
    )
