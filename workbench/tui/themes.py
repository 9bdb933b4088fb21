"""Themes: the ones that ship with the workbench, and the user's own."""

from pathlib import Path

from textual.color import Color, ColorParseError
from textual.theme import Theme

from workbench.base.errors import BadInput, suggest
from workbench.base.settings import Home
from workbench.base.typed_files import TypedToml, as_switch

DEFAULT_MUTED = "#808a96"
_COLOURS = ("primary", "accent", "foreground", "background", "surface", "panel", "success", "warning", "error", "muted")


def load_themes(home: Home) -> tuple[list[Theme], list[BadInput]]:
    """Return the themes that load, and what is wrong with each file that does not."""
    package = Path(__file__).parent.parent
    # In a wheel the folder is inside the package, and in a checkout beside it.
    shipped = next(folder for folder in (package / "themes", package.parent / "themes") if folder.is_dir())
    themes = []
    problems = []
    for path in (*sorted(shipped.glob("*.toml")), *sorted((home.config / "themes").glob("*.toml"))):
        try:
            themes.append(_read_theme(path))
        except BadInput as problem:
            problems.append(problem)
    return themes, problems


def _read_theme(path: Path) -> Theme:
    file = TypedToml(path, ("dark", "colours"))
    table = file.values.get("colours")
    written = {name.strip().lower(): value for name, value in table.items()} if isinstance(table, dict) else {}
    if "primary" not in written:
        raise file.error("colours", "a theme needs a primary colour", 'Write [colours], then primary = "#6cb6ff".')
    is_dark = as_switch(file.values.get("dark", True))
    if is_dark is None:
        raise file.error("dark", "dark must be true or false", "Correct it.")
    colours = {name: _read_colour(file, name, value) for name, value in written.items()}
    variables = {"muted": colours.pop("muted", DEFAULT_MUTED)}
    return Theme(path.stem, dark=is_dark, variables=variables, **colours)  # type: ignore[arg-type]


def _read_colour(file: TypedToml, name: str, value: object) -> str:
    if name not in _COLOURS:
        raise file.error(name, f"unknown colour '{name}'", suggest(name, _COLOURS))
    try:
        return Color.parse(str(value).strip().lower()).hex
    except (ColorParseError, OverflowError):
        raise file.error(name, f"'{value}' is no colour", 'Write it like "#6cb6ff".') from None
