"""What goes on top of a source in our own copy of it: the pin's patches, and known workarounds."""

from pathlib import Path, PurePosixPath

from workbench.adapters.sources.history import describe_distance, measure_distance
from workbench.adapters.sources.merging import Changes
from workbench.adapters.sources.patches import PatchState, apply_patch, with_changes
from workbench.adapters.sources.repository import Repository
from workbench.adapters.sources.source import Source
from workbench.adapters.sources.tree import File
from workbench.adapters.sources.vault import Vault
from workbench.adapters.upstream.pins import Pin
from workbench.adapters.upstream.workarounds import Workaround
from workbench.base.checks import Check, ok, warning
from workbench.engine.planning.resolve import pin_of


def with_pin_patches(vault: Vault, source: Source, builder: Source, name: str, checks: list[Check]) -> Source:
    """Apply the patches of the builder's pin. An override replaces the whole rule, so Bazel would leave them out."""
    if (pin := pin_of(vault, builder, name)) is None:
        return source
    by_hand = "If the build needs it, apply it by hand"
    for command in pin.patch_commands:
        checks.append(warning("patches", f"The pin's command '{command}' is not run on your {name}.", by_hand))
    doubt = _doubt_about_patches(source, pin, name) if pin.patches else ""
    for path in pin.patches:
        title = f"The pin's patch {PurePosixPath(path).name} to {name}"
        if (file := vault.tree(builder).file(path)) is None:
            checks.append(warning("patches", f"{title} is not in {builder.repo}, and is left out.", by_hand))
            continue
        patched = apply_patch(vault, source, file.content, pin.patch_strip)
        source = patched.source
        if patched.state == PatchState.IN_CONFLICT:
            where = f" in {', '.join(patched.conflicts)}" if patched.conflicts else ""
            checks.append(warning("patches", f"{title}: in conflict{where}, and left out.", by_hand))
        elif patched.state == PatchState.APPLIED and doubt:
            fix = f"Check that {path} is still wanted" + (", or use --jax fitting" if name == "xla" else "")
            checks.append(warning("patches", f"{title}: applied. {doubt}", fix))
        else:
            checks.append(ok("patches", f"{title}: {patched.state}."))
    return source


def _doubt_about_patches(source: Source, pin: Pin, name: str) -> str:
    """Return a warning if the source is far from what the patches were written for, as one may undo a later fix."""
    distance = measure_distance(Repository(Path(source.path)), source.commit, pin.commit)
    if distance is not None and not distance.is_far:
        return ""
    return f"It was written for the pin, and this {name} is {describe_distance(distance, pin.commit)}."


def with_workarounds(
    vault: Vault, source: Source, name: str, workarounds: list[Workaround], checks: list[Check]
) -> Source:
    """Return the source with the edits of those workarounds that are for it."""
    for workaround in workarounds:
        if workaround.source != name:
            continue
        if source.tree is None:
            message = f"Workaround {workaround.id} may be needed: {workaround.why}. It needs a clone of {name}."
            checks.append(
                warning("workarounds", message, f"--{name} {source.repo}@pinned", f"{name}={source.repo}@pinned")
            )
            continue
        changes: Changes = {}
        for path in workaround.files:
            if (file := vault.tree(source).file(path)) and (content := workaround.edited(file.content)):
                changes[path] = File(file.mode, content)
        if changes:
            source = with_changes(vault, source, changes)
            checks.append(applied(workaround, ", ".join(changes)))
    return source


def applied(workaround: Workaround, where: str) -> Check:
    return ok("workarounds", f"Workaround {workaround.id} ({where}): {workaround.why}.")
