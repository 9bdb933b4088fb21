"""A run's wheels as a folder that any web server can serve, with the recipe that makes them again."""

import html
import os
import re
import shutil
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec

from workbench.adapters.sources.repository import Repository
from workbench.adapters.sources.source import Source
from workbench.adapters.sources.vault import Vault
from workbench.adapters.store.wheels import Store
from workbench.adapters.wheels.audit import audit
from workbench.adapters.wheels.metadata import Wheel
from workbench.base.errors import BadInput
from workbench.base.redaction import HIDDEN, TOKEN_FORMATS, public_json, without_credentials, without_secrets
from workbench.base.storage import Stored, remove_tree
from workbench.base.typed_files import is_url
from workbench.base.vocabulary import Origin, StageName, Status
from workbench.engine.recipe.keys import KEYS
from workbench.engine.recipe.model import Recipe
from workbench.engine.recipe.writing import as_toml
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.plan import Plan, stored_plan
from workbench.engine.records.record import Record
from workbench.features.wheels.model import WheelsPlan

_PATH_KEYS = ("clang", "bazel", "rocm", "rocm_find_links", "known_failures", "find_links", "image_source")


class Export(Stored, kw_only=True):
    """This is versions.json."""

    status: str
    until: StageName
    python: str
    rocm: str
    targets: list[str]
    sources: dict[str, dict[str, Any]]
    wheels: list[dict[str, Any]]
    warnings: list[str]


def export_run(folder: RunFolder, target: Path) -> Export:
    """The folder appears whole or not at all."""
    record, store = folder.record(), Store(folder.home)
    if not record.has_passed(StageName.BUILD) or not record.wheels:
        raise BadInput(f"Run {record.id} has no finished set of wheels.", "Export one whose build passed.")
    if gone := [
        wheel
        for wheel in record.wheels
        if (entry := store.find_whole(wheel.key)) is None or entry.sha256 != wheel.sha256
    ]:
        raise BadInput(
            f"{Path(gone[0].file).name} is no longer stored.", f"Build it again: workbench rerun {record.id}"
        )
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise BadInput(f"{target} already holds something, and is left as it is.", "Name a new or empty folder.")
    partial = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        (partial / "wheels").mkdir(parents=True)
        export = _write(partial, folder, record, stored_plan(folder))
        target.mkdir(exist_ok=True)
        for entry_path in partial.iterdir():
            shutil.move(entry_path, target)
        return export
    finally:
        remove_tree(partial)


def _write(root: Path, folder: RunFolder, record: Record, plan: Plan) -> Export:
    warnings = [] if record.status == Status.PASSED else [f"Run {record.id} is {record.status}: {record.outcome()}."]
    recipe = _shareable_recipe(root, Vault(folder.home), plan, record, warnings)
    (root / "recipe.toml").write_text(as_toml(recipe))
    wheels = []
    for wheel in record.wheels:
        shutil.copyfile(wheel.file, root / "wheels" / Path(wheel.file).name)
        _page(root / "simple" / wheel.name.package, {Path(wheel.file).name: _link("../../", wheel)})
        found = audit(Path(wheel.file)) if wheel.origin != Origin.PREBUILT else None
        warnings += [f"{Path(wheel.file).name} is {found}."] if found and not found.is_true else []
        facts = {"kind": wheel.kind, "name": wheel.name.package, "version": str(wheel.name.version)}
        wheels.append(
            facts | {"file": f"wheels/{Path(wheel.file).name}", "sha256": wheel.sha256, "fits": found and found.fits}
        )
    _page(root, {Path(wheel.file).name: _link("", wheel) for wheel in record.wheels})
    _page(root / "simple", {wheel.name.package: f"{wheel.name.package}/" for wheel in record.wheels})
    # With its hash, pip can't take a published wheel of the same version in its place.
    pins = [f"{wheel.name.package}=={wheel.name.version} --hash=sha256:{wheel.sha256}\n" for wheel in record.wheels]
    (root / "requirements.txt").write_text("".join(pins))
    sources = {
        name: {"commit": source.commit, "edited": source.edited} for name, source in record.sources.items() if source
    }
    export = Export(
        status=record.status, until=record.until, python=plan.env.base.version, rocm=record.rocm,
        targets=record.targets, sources=sources, wheels=wheels, warnings=warnings,
    )  # fmt: skip
    (root / "versions.json").write_bytes(msgspec.json.format(public_json(export)) + b"\n")
    return export


def _link(up: str, wheel: Wheel) -> str:
    return f"{up}wheels/{quote(Path(wheel.file).name)}#sha256={wheel.sha256}"


def _page(folder: Path, links: dict[str, str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    items = "".join(f'<a href="{html.escape(link)}">{html.escape(name)}</a><br>\n' for name, link in links.items())
    (folder / "index.html").write_text(
        f"<!DOCTYPE html>\n<html><head><title>Wheels</title></head><body>\n{items}</body></html>\n"
    )


def _shareable_recipe(root: Path, vault: Vault, plan: Plan, record: Record, warnings: list[str]) -> Recipe:
    values = {key: value for key, value in plan.recipe.chosen_values().items() if not KEYS[key].is_personal}
    for key, value in list(values.items()):
        words = value if isinstance(value, list) else [value] if isinstance(value, str) else []
        kept = [_without_login(word) for word in words if not (key in _PATH_KEYS and word.startswith("/"))]
        kept = [word for word in kept if HIDDEN not in word and not re.match(r"--\w+_env=\w+$", word)]
        if len(kept) < len(words):
            warnings.append(f"The recipe's {key} names a secret or a place on this machine, which is left out.")
        if words and (not kept or (key == "command" and len(kept) < len(words))):
            del values[key]
        elif words:
            values[key] = kept if isinstance(value, list) else kept[0]
    values |= {"python": plan.env.base.version, "gfx": record.targets, "patch": []}
    given = {
        wheel.kind
        for wheel in plan[WheelsPlan].wheels
        if wheel.prebuilt and (wheel.prebuilt.file or wheel.prebuilt.find_links)
    }
    values["wheel"] = [f"./wheels/{Path(wheel.file).name}" for wheel in record.wheels if wheel.kind in given]
    if version := plan[WheelsPlan].prebuilt_version:
        values["prebuilt_version"] = version
    resolved = plan.resolved
    sources = {
        "jax": resolved.jax,
        "xla": resolved.plugin_xla or resolved.xla,
        "plugin_repo": resolved.plugin_repo,
        "maxtext": resolved.sources.get("maxtext"),
    }
    for name, source in sources.items():
        if source and source.tree:
            repo, commit = _published(source, name, warnings)
            values[name] = f"{repo}@{'pinned' if source.pinned and commit == source.commit else commit}"
            if edits := vault.edits(msgspec.structs.replace(source, commit=commit)):
                values["patch"].append(_write_patch(root, name, edits))
    return Recipe(**values)


def _without_login(word: str) -> str:
    return without_credentials(word).replace(f"://{HIDDEN}@", "://") if is_url(word) else word


def _published(source: Source, name: str, warnings: list[str]) -> tuple[str, str]:
    """Where a colleague can get the source, and the newest of its commits that is there."""
    if not source.repo.startswith("/"):
        return _without_login(source.repo), source.commit
    clone = Repository(Path(source.path))
    for remote in sorted((clone.ask("remote") or "").split(), key=lambda remote: remote != "origin"):
        own = clone.ask("rev-list", "--first-parent", source.commit, "--not", f"--remotes={remote}")
        if own is not None and (base := clone.find_commit(f"{own.split()[-1]}^") if own else source.commit):
            return _without_login(clone.text("remote", "get-url", remote)), base
    flag = name.replace("_", "-")
    warnings.append(
        f"{source.repo} has no remote. A colleague gives a clone of their own: --{flag} PATH@{source.commit}"
    )
    return source.repo, source.commit


def _write_patch(root: Path, name: str, edits: bytes) -> str:
    if name not in ("jax", "xla"):
        raise BadInput(
            f"The run's {name} has edits, and a recipe can patch only JAX and XLA.", "Push them, and run again."
        )
    for part in edits.decode(errors="replace").split("\ndiff --git "):
        added = "\n".join(line for line in part.splitlines() if line.startswith("+"))
        if without_secrets(added) != added or TOKEN_FORMATS.search(added):
            file = re.search(r"^\+\+\+ b/(.*)", part, re.MULTILINE)
            raise BadInput(
                f"The edits to {file[1] if file else name} hold what looks like a secret.",
                "Take it out or have git ignore the file, and run again.",
            )
    (root / f"{name}.patch").write_bytes(edits)
    return f"{name}:./{name}.patch"
