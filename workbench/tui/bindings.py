"""Keys that come from the features' manifests. A key's action, without its arguments, is its id in walkthroughs."""

from collections.abc import Iterable

from textual.binding import Binding, BindingsMap
from textual.dom import DOMNode

from workbench.engine.features import ANY_RUN_PAGE, ActionSpec, all_actions, all_pages


def added_actions(page_id: str | None) -> dict[str, ActionSpec]:
    """Return, by id, the actions that features add to a page, or with None to the whole app."""
    if page_id is None:
        return {spec.id: spec for spec in all_actions() if not spec.pages}
    actions = {}
    if any(page.id == page_id and page.shows_run for page in all_pages()):
        actions = {spec.id: spec for spec in all_actions() if ANY_RUN_PAGE in spec.pages}
    # An action for this very page takes the place of a general one with its id.
    return actions | {spec.id: spec for spec in all_actions() if page_id in spec.pages}


def binding_of(spec: ActionSpec) -> Binding:
    """Return a binding that calls `action_added` with the action's id."""
    return Binding(spec.key, f"added({spec.id!r})", spec.label, show=spec.in_footer, tooltip=spec.help, id=spec.id)


def action_id(binding: Binding) -> str:
    return binding.id or binding.action.partition("(")[0]


def add_bindings(node: DOMNode, bindings: Iterable[Binding]) -> None:
    """Give keys to one page or app. Textual's own `BINDINGS` are fixed when a class is made."""
    added = BindingsMap(bindings)
    for key in added.key_to_bindings:
        if key in node._bindings.key_to_bindings:
            raise ValueError(f"Two features claim the key {key} in {type(node).__name__}.")
    node._bindings = BindingsMap.merge([node._bindings, added])
