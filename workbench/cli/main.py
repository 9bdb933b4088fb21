"""Scripts that version 0.1.0 installed import `main` from here."""

from workbench.main import main

__all__ = ["main"]
