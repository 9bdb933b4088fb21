"""A key means one thing, wherever it is used."""

import importlib
import pkgutil
from collections import defaultdict

from textual.binding import Binding
from textual.dom import DOMNode

import workbench
from workbench.engine.features import all_actions
from workbench.tui.app import COMMAND_KEY
from workbench.tui.bindings import binding_of
from workbench.tui.dialogs import Confirm

# These move about, or act on whatever is under the cursor, as they do in any program.
USUAL_KEYS = {"enter", "escape", "space", "tab", "up", "down", "left", "right", "pageup", "pagedown", "home", "end"}
USUAL_KEYS |= {"h", "j", "k", "l", "g", "G", "ctrl+d", "ctrl+u", "q", "question_mark"}


def subclasses(kind):
    return [found for child in kind.__subclasses__() for found in (child, *subclasses(child))]


def all_bindings():
    for module in pkgutil.walk_packages(workbench.__path__, "workbench."):
        if module.name.startswith("workbench.tui") or ".screens" in module.name:
            importlib.import_module(module.name)
    # A question's y and n are its answers.
    ours = [kind for kind in subclasses(DOMNode) if kind.__module__.startswith("workbench.") and kind is not Confirm]
    declared = [binding for kind in ours for binding in Binding.make_bindings(vars(kind).get("BINDINGS", []))]
    return [*declared, COMMAND_KEY, *map(binding_of, all_actions())]


def test_every_label_of_a_key_starts_with_the_same_word():
    words = defaultdict(set)
    for binding in all_bindings():
        if binding.key not in USUAL_KEYS:
            assert binding.description, f"{binding.key} ({binding.action}) has no label"
            words[binding.key].add(binding.description.split()[0])
    assert len(words) > 30
    assert {key: found for key, found in words.items() if len(found) > 1} == {}
