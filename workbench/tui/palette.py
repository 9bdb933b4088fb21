"""The actions of every page, so that the palette finds them from anywhere."""

from collections.abc import Iterator

from textual.binding import Binding
from textual.dom import DOMNode

from workbench.engine.features import PageSpec, all_pages, load_target
from workbench.tui.bindings import added_actions, binding_of


def bindings_of_page(spec: PageSpec) -> Iterator[Binding]:
    """Yield a page's actions: its own, those of the widgets that it names, and those that features add."""
    page = load_target(spec.target)
    for widget in (page, *page.WIDGETS_WITH_KEYS):
        for kind in widget.__mro__:
            if issubclass(kind, DOMNode):
                declared = Binding.make_bindings(vars(kind).get("BINDINGS", []))
                yield from (binding for binding in declared if binding.tooltip)
    yield from map(binding_of, added_actions(spec.id).values())


def actions_by_page() -> list[tuple[PageSpec, Binding]]:
    """Return each action once, with a page that has it. That is a tab wherever one does."""
    found: dict[str, tuple[PageSpec, Binding]] = {}
    for spec in sorted(all_pages(), key=lambda spec: (not spec.key, spec.key)):
        for binding in bindings_of_page(spec):
            found.setdefault(binding.tooltip, (spec, binding))
    return list(found.values())
