"""What it takes to draw in the theme's colours."""

from typing import Protocol

from rich.style import Style
from rich.text import Text

# Words by themselves, or words and their role: a theme's colour, a status, or "heading".
Part = str | tuple[str, str]


class Painter(Protocol):
    def colour(self, role: str) -> Style:
        """Return the style of a theme's colour, of a status, or of a "heading"."""

    def paint(self, *parts: Part) -> Text:
        """Return the parts as one text, without secrets. Whoever wrote them, they are never markup."""
