"""What goes on top of a source in our own copy of it: the pin's patches, and known workarounds."""

from pathlib import PurePosixPath

from workbench.runs.checks.check import Check, ok, warning
from workbench.runs.planning.resolve import pin_of
from workbench.sources.patches import Changes, apply_patch, with_changes
from workbench.sources.source import Source
from workbench.sources.vault import File, Vault
from workbench.upstream.workarounds import Workaround


def with_pin_patches(vault: Vault, source: Source, builder: Source, name: str, checks: list[Check]) -> Source:
    """An override replaces the whole repository rule, so Bazel would leave these out."""
    pin = pin_of(vault, builder, name)
    for path in pin.patches if pin else []:
        file = vault.tree(builder).file(path)
        patched = apply_patch(vault, source, file.content if file else b"")
        source, message = patched.source, f"The pin's patch {PurePosixPath(path).name} to {name}: {patched.state}"
        if patched.state == "in conflict":
            where = f" in {', '.join(patched.conflicts)}" if patched.conflicts else ""
            checks.append(
                warning("patches", f"{message}{where}, and left out.", "If the build needs it, apply it by hand")
            )
        else:
            checks.append(ok("patches", f"{message}."))
    return source


def with_workarounds(
    vault: Vault, source: Source, name: str, workarounds: list[Workaround], checks: list[Check]
) -> Source:
    for workaround in (workaround for workaround in workarounds if workaround.source == name):
        if source.tree is None:
            message = f"Workaround {workaround.id} may be needed: {workaround.why}. It needs a clone of {name}."
            checks.append(warning("workarounds", message, f"--{name} {source.repo}@pinned"))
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
