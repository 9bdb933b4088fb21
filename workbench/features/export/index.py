"""Wheels as a folder that pip can install from: with --find-links, as an index, or by requirements.txt."""

import html
import shutil
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from workbench.adapters.wheels.metadata import Wheel


def path_in_export(wheel: Wheel) -> str:
    return f"wheels/{Path(wheel.file).name}"


def write_index(root: Path, wheels: Sequence[Wheel]) -> None:
    """Copy the wheels under `root`, and write the pages and the requirements that lead to them."""
    (root / "wheels").mkdir()
    for wheel in wheels:
        shutil.copyfile(wheel.file, root / path_in_export(wheel))
        _write_page(root / "simple" / wheel.name.package, {Path(wheel.file).name: f"../../{_link_to(wheel)}"})
    _write_page(root, {Path(wheel.file).name: _link_to(wheel) for wheel in wheels})
    _write_page(root / "simple", {wheel.name.package: f"{wheel.name.package}/" for wheel in wheels})
    # With its hash, pip can't take a published wheel of the same version in its place.
    pins = [f"{wheel.name.package}=={wheel.name.version} --hash=sha256:{wheel.sha256}\n" for wheel in wheels]
    (root / "requirements.txt").write_text("".join(pins))


def _link_to(wheel: Wheel) -> str:
    return f"{quote(path_in_export(wheel))}#sha256={wheel.sha256}"


def _write_page(folder: Path, links: dict[str, str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    items = "".join(f'<a href="{html.escape(link)}">{html.escape(name)}</a><br>\n' for name, link in links.items())
    page = f"<!DOCTYPE html>\n<html><head><title>Wheels</title></head><body>\n{items}</body></html>\n"
    (folder / "index.html").write_text(page)
