"""Whether an XLA goes with the JAX that builds it, and which JAX would."""

from pathlib import Path

from workbench.adapters.sources.fitting import FITTING, Fit, branch_of, nearest_pin, same_branch
from workbench.adapters.sources.history import describe_distance, measure_distance, pins_of
from workbench.adapters.sources.remotes import ProgressCallback, find_revision, locate
from workbench.adapters.sources.repository import Repository
from workbench.adapters.sources.source import Source
from workbench.adapters.sources.tree import Tree
from workbench.adapters.upstream.bzlmod import MODULE_FILE
from workbench.adapters.upstream.layouts import LayoutName, downloads_its_own_hipcc, probe_layout
from workbench.adapters.upstream.pins import PLUGIN_DIR, Pin, is_module
from workbench.base.checks import Check, error, ok, warning
from workbench.base.errors import BadInput
from workbench.base.settings import Home

_AMD_JAX = "ROCm/jax"
_AMD_BRANCH = "rocm-jaxlib-"


def find_fitting_jax(home: Home, named_repo: str, xla: Source, progress: ProgressCallback) -> tuple[str, Fit]:
    """Return the repository and the commit that `--jax fitting` means."""
    holder, name = Repository(Path(xla.path)), named_repo or home.settings.jax_repo
    places = [name]
    if not named_repo and branch_of(holder, xla).startswith(_AMD_BRANCH):
        # AMD's release branches are in its own fork.
        places.append(_AMD_JAX)
    for place in places:
        if fit := same_branch(find_revision(home, place, "HEAD", progress)[0], holder, xla):
            return place, fit
    if fit := nearest_pin(locate(home, name), holder, xla):
        return name, fit
    message = f"No JAX in {name} fits XLA {xla.commit[:10]}: {xla.repo} has none of the commits that it pins."
    raise BadInput(message, f"Unshallow or fetch that clone, or look in another JAX with --jax REPO@{FITTING}.")


def describe_fit(repo: str, fit: Fit) -> Check:
    return ok("xla-pin", f"The JAX that fits this XLA is {repo} at {fit.label()}.")


def check_distance(home: Home, builder: Source, tree: Tree, xla: Source, pin: Pin) -> Check:
    distance = measure_distance(Repository(Path(xla.path)), xla.commit, pin.commit)
    message = f"XLA {xla.label()} is {describe_distance(distance, pin.commit)}."
    if distance is not None and not distance.is_far:
        return ok("xla-pin", message)
    if distance is None:
        fix = f"Fetch {pin.repo} into that repository"
    else:
        message += " So far apart, they are unlikely to build together."
        fix = "Bring XLA nearer to the pin, or leave it pinned"
    is_jax = probe_layout(tree.read).name != LayoutName.PLUGIN_REPO
    if is_jax and (fit := _better_jax(builder, xla, pin)):
        message += f" The JAX that fits it is {fit.label()}"
        message += f": XLA is {fit.distance} there." if fit.distance is not None else "."
        fix = f"--jax {FITTING}"
        if builder.repo != home.settings.jax_repo:
            fix += f", or for this repository --jax {builder.repo}@{FITTING}"
    return warning("xla-pin", message, fix)


def _better_jax(jax: Source, xla: Source, pin: Pin) -> Fit | None:
    """Return the fitting commit of JAX's own repository, unless it has the same pin. Nothing is fetched for advice."""
    repository, holder = Repository(Path(jax.path)), Repository(Path(xla.path))
    fit = same_branch(repository, holder, xla) or nearest_pin(repository, holder, xla)
    if fit is None:
        return None
    its_pin = pins_of(repository, [fit.commit])[fit.commit]
    return None if its_pin and its_pin.commit == pin.commit else fit


def check_module(builder: Source, tree: Tree, xla: Source, xla_tree: Tree) -> list[Check]:
    """Bazel can put a folder in a module's place only when that folder is a module too."""
    if MODULE_FILE in xla_tree.entries or not is_module(tree.read, root_of(tree)):
        return []
    message = f"{builder.repo} takes XLA as a Bazel module, and XLA {xla.label()} has no {MODULE_FILE}."
    return [error("xla-pin", message, f"Choose a newer XLA, or --jax {FITTING}", f"jax={FITTING}")]


def check_hipcc(tree: Tree) -> list[Check]:
    if not downloads_its_own_hipcc(tree.read):
        return []
    message = "This commit compiles GPU code with a fixed ROCm that Bazel downloads, and not with the chosen ROCm."
    return [warning("hipcc", message, "Use a JAX whose MODULE.bazel overrides config_rocm_hipcc, as 0.12.0's does")]


def root_of(tree: Tree) -> str:
    """Return the folder, with its slash, where Bazel runs in a checkout."""
    return PLUGIN_DIR if probe_layout(tree.read).name == LayoutName.PLUGIN_REPO else ""
