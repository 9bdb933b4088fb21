"""From the names in a recipe to exact trees."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from workbench.adapters.sources.fitting import FITTING
from workbench.adapters.sources.history import anchored
from workbench.adapters.sources.remotes import ProgressCallback, Unreachable, find_revision
from workbench.adapters.sources.repository import Repository
from workbench.adapters.sources.source import Source
from workbench.adapters.sources.spec import PINNED, SourceSpec, parse_source
from workbench.adapters.sources.vault import Vault
from workbench.adapters.upstream.layouts import IGNORED_BUILD_FILES, LAYOUT_FILES, LayoutName, probe_layout
from workbench.adapters.upstream.pins import Pin, UnreadablePin, files_behind_pin, local_folder, read_pin, require_pin
from workbench.adapters.upstream.releases import (
    JAX_REPOSITORIES,
    PLUGIN_REPOSITORY,
    XLA_REPOSITORIES,
    plugin_branches,
    release_tag,
)
from workbench.base.checks import Check, error, ok, warning
from workbench.base.errors import BadInput
from workbench.base.settings import Home
from workbench.base.typed_files import is_path
from workbench.base.vocabulary import WheelKind
from workbench.engine.planning import pin_checks
from workbench.engine.planning.changes_on_top import ChangesOnTop
from workbench.engine.planning.needs import SourceNeeds
from workbench.engine.recipe.model import ON_TOP_KEYS, Recipe
from workbench.engine.records.plan import Resolved


def pin_of(vault: Vault, source: Source, name: str) -> Pin | None:
    return anchored(read_pin(vault.tree(source).read, name), source.repo) if source.tree else None


def jax_alone(home: Home, recipe: Recipe, needs: SourceNeeds, progress: ProgressCallback) -> Source | None:
    """Return the recipe's JAX with all that goes on top of it, whatever its XLA is."""
    needs = SourceNeeds(loaded=needs.loaded, release=needs.release)
    on_jax = {key: [entry for entry in recipe.value(key) if entry.startswith("jax:")] for key in ON_TOP_KEYS}
    vault = Vault(home)
    jax = Resolver(home, vault, recipe, needs, progress).named_jax()
    alone = recipe.replace(jax=jax, xla=PINNED, **on_jax)
    return Resolver(home, vault, alone, needs, progress).resolve(reads_jax=True).jax


class Resolver:
    def __init__(
        self, home: Home, vault: Vault, recipe: Recipe, needs: SourceNeeds, progress: ProgressCallback
    ) -> None:
        self.home = home
        self.vault = vault
        self.recipe = recipe
        self.needs = needs
        self.progress = progress
        self.notes: list[Check] = []
        self.on_top = ChangesOnTop(home, self.vault, recipe, self.notes, progress)
        self._usual_xla_repo = home.settings.xla_repo

    def resolve(self, *, reads_jax: bool, others: Sequence[str] = ()) -> Resolved:
        """With `reads_jax`, JAX's source is fetched even if nothing is built. `others` are a workload's keys."""
        needs = self.needs
        if needs.xla_alone:
            return self._xla_alone()
        self._refuse_untested_xla()
        jax, plugin = self._jax_and_plugin_repo(reads_jax=reads_jax)
        if jax:
            jax = self.on_top.apply(jax, "jax")
            if plugin is None and needs.builds_plugin and not needs.has_own_build_command:
                plugin = self._plugin_repo_for(jax)
        sources = {"jax": jax, "xla": None, "plugin_repo": plugin, "plugin_xla": None}
        if jax and jax.tree:
            builds_plugin_in_jax = needs.builds_plugin and plugin is None
            sources["xla"] = self._xla_for(jax, is_built=builds_plugin_in_jax or WheelKind.JAXLIB in needs.built)
            if builds_plugin_in_jax:
                self.notes += pin_checks.check_hipcc(self.vault.tree(jax))
        if plugin:
            sources["plugin_xla"] = self._xla_for(plugin, is_built=needs.builds_plugin)
        for key in others:
            if parse_source(self.recipe.value(key)).repo:
                sources[key] = self._source(self.recipe.value(key), "")
        return Resolved(sources, self.notes, self.on_top.dropped)

    def _xla_alone(self) -> Resolved:
        """Return the XLA with what goes on top of it. JAX is among the sources only if its pin chose that XLA."""
        spec = parse_source(self.recipe.xla)
        usual_repo = self.home.settings.xla_repo
        jax = None
        if spec.ref == PINNED:
            jax = self.on_top.apply(self._source(self.named_jax() or "HEAD", self.home.settings.jax_repo), "jax")
            pin = self._read_xla_pin(jax, is_built=False)
            if pin is None:
                raise BadInput(f"Can't tell which XLA {jax.repo} pins.", "Name it: --xla PATH, or --xla REPO@REF.")
            xla = self._pinned_clone(spec.repo or usual_repo or pin.repo, pin)
        else:
            xla = self._source(self.recipe.xla, usual_repo or XLA_REPOSITORIES[0])
            if self.on_top.changes("jax"):
                self.notes.append(warning("patches", "This run has no JAX, so the changes to JAX are not used."))
        return Resolved({"jax": jax, "xla": self.on_top.apply(xla, "xla")}, self.notes, self.on_top.dropped)

    def named_jax(self) -> str:
        """Return the recipe's `jax`, with the commit in place of `fitting`."""
        spec = parse_source(self.recipe.jax)
        if spec.ref != FITTING:
            return self.recipe.jax
        if parse_source(self.recipe.xla).ref == PINNED:
            raise BadInput(f"--jax {FITTING} needs an XLA to fit, and XLA is pinned.", "Choose one with --xla.")
        xla = self._source(self.recipe.xla, self.home.settings.xla_repo or XLA_REPOSITORIES[0])
        # The same XLA must be built, whichever repository the fitting JAX pins.
        self._usual_xla_repo = xla.repo
        repo, fit = pin_checks.find_fitting_jax(self.home, spec.repo, xla, self.progress)
        self.notes.append(pin_checks.describe_fit(repo, fit))
        return str(SourceSpec(repo, fit.commit))

    def _jax_and_plugin_repo(self, *, reads_jax: bool) -> tuple[Source | None, Source | None]:
        plugin = self._source(self.recipe.plugin_repo, PLUGIN_REPOSITORY) if self.recipe.plugin_repo else None
        jax = self._chosen_jax(has_plugin_repo=plugin is not None, reads_jax=reads_jax)
        if jax and self._is_plugin_repo(jax):
            if plugin:
                raise BadInput("Both --jax and --plugin-repo name rocm-jax.", "Give --jax a JAX repository.")
            plugin, jax = jax, None
        if plugin and not self._is_plugin_repo(plugin):
            raise BadInput(
                f"{plugin.repo} is not rocm-jax: it has no jax_rocm_plugin/build/build.py.", "Check --plugin-repo."
            )
        if plugin and jax is None:
            jax = self._jax_pinned_by(plugin, reads_jax=reads_jax)
        return jax, plugin

    def _refuse_untested_xla(self) -> None:
        is_chosen = parse_source(self.recipe.xla).ref != PINNED or self.on_top.changes("xla")
        with_xla = [kind for kind in self.needs.loaded if kind != WheelKind.JAX]
        if is_chosen and not self.needs.builds_xla:
            raise BadInput(
                f"The chosen XLA would not be tested: it goes into no built wheel that {self.recipe.backend} loads.",
                f"Add {with_xla[-1]} to --build, or leave XLA pinned.",
            )
        if is_chosen and WheelKind.PJRT in with_xla and WheelKind.PJRT not in self.needs.built:
            message = "XLA's GPU compiler and runtime are in pjrt, which is prebuilt and so not the chosen XLA."
            built = ",".join([*self.needs.built, WheelKind.PJRT])
            self.notes.append(warning("prebuilt", message, "Add pjrt to --build", f"build={built}"))
        if self.on_top.changes("jax") and not self.needs.built:
            self.notes.append(warning("prebuilt", "Nothing is built, so the patches to JAX reach only its tests."))

    def _is_plugin_repo(self, source: Source) -> bool:
        tree = self.vault.tree(source)
        tree.read_ahead([*LAYOUT_FILES, *files_behind_pin()])
        return probe_layout(tree.read).name == LayoutName.PLUGIN_REPO

    def _chosen_jax(self, *, has_plugin_repo: bool, reads_jax: bool) -> Source | None:
        named = self.named_jax()
        if has_plugin_repo and (not named or parse_source(named).ref == PINNED):
            return None
        if not named and self.needs.release and not self.needs.built:
            if not reads_jax:
                return None
            named = release_tag(self.needs.release)
        return self._source(named or "HEAD", self.home.settings.jax_repo)

    def _jax_pinned_by(self, plugin: Source, *, reads_jax: bool) -> Source:
        if (pin := pin_of(self.vault, plugin, "jax")) is None:
            raise BadInput(f"{plugin.repo} pins no JAX commit.", "Name one with --jax.")
        spec = parse_source(self.recipe.jax)
        repo = spec.repo if spec.ref == PINNED and spec.repo else pin.repo
        if reads_jax or {WheelKind.JAX, WheelKind.JAXLIB} & set(self.needs.built) or self.on_top.changes("jax"):
            try:
                return self._pinned(repo, pin)
            except Unreachable as failure:
                self.notes.append(error("jax-source", failure.message, "--jax PATH@pinned, with a local clone"))
        return Source(pin.repo, pin.commit, pinned=True)

    def _plugin_repo_for(self, jax: Source) -> Source | None:
        """Return the rocm-jax that builds the ROCm wheels for this JAX, unless JAX builds them itself."""
        layout = probe_layout(self.vault.tree(jax).read)
        if layout.builds_rocm_wheels:
            return None
        if layout.name == LayoutName.FLAGS:
            raise BadInput(f"JAX {layout.version} is older than the ROCm plugin wheels.", "Choose 0.4.31 or later.")
        for branch in plugin_branches(layout.version):
            try:
                plugin = self._source(f"{PLUGIN_REPOSITORY}@{branch}", "")
            except BadInput:
                continue
            except Unreachable as failure:
                message = f"This JAX commit leaves the ROCm wheels to rocm-jax. {failure.message}"
                self.notes.append(error("plugin-source", message, f"--plugin-repo PATH@{branch}, with a local clone"))
                return None
            self.notes.append(ok("plugin-repo", f"This JAX leaves the ROCm wheels to {PLUGIN_REPOSITORY}@{branch}."))
            return plugin
        message = f"This JAX leaves the ROCm wheels to rocm-jax, which has no branch for {layout.version}."
        raise BadInput(message, "Choose one with --plugin-repo.")

    def _xla_for(self, builder: Source, *, is_built: bool) -> Source | None:
        """Return the XLA that goes with `builder`, which is JAX or rocm-jax."""
        tree = self.vault.tree(builder)
        pin = self._read_xla_pin(builder, is_built=is_built)
        if parse_source(self.recipe.xla).ref == PINNED:
            xla = self._pinned_xla(builder, pin, is_built=is_built) if pin else None
        else:
            xla = self._source(self.recipe.xla, self._usual_xla_repo or (pin.repo if pin else XLA_REPOSITORIES[0]))
            if pin and is_built:
                self.notes.append(pin_checks.check_distance(self.home, builder, tree, xla, pin))
        if xla is None:
            return None
        xla = self.on_top.apply(xla, "xla")
        if xla.tree and is_built:
            self.notes += pin_checks.check_module(builder, tree, xla, self.vault.tree(xla))
        return xla

    def _read_xla_pin(self, builder: Source, *, is_built: bool) -> Pin | None:
        """Return the builder's pin. One that can't be read is a warning, and an error where it is needed."""
        try:
            return anchored(require_pin(self.vault.tree(builder).read), builder.repo)
        except UnreadablePin as why:
            message = f"Can't read the XLA pin of {builder.repo} at {builder.label()}: {why}."
        spec = parse_source(self.recipe.xla)
        if spec.ref == PINNED and (spec.repo or self.on_top.changes("xla")):
            raise BadInput(message, "Name the XLA to build: --xla PATH, or --xla REPO@REF.")
        if is_built and spec.ref == PINNED:
            message += " Bazel chooses the XLA, and the run can't record which."
            self.notes.append(warning("xla-pin", message, "Name it with --xla"))
        elif is_built:
            self.notes.append(warning("xla-pin", f"{message} Any patches that it has are left out."))
        return None

    def _pinned_xla(self, builder: Source, pin: Pin, *, is_built: bool) -> Source | None:
        repo = parse_source(self.recipe.xla).repo or self.home.settings.xla_repo
        # Bazel downloads a pin by itself, unless it is to be patched or to come from a clone.
        if not is_built or not (repo or is_path(pin.repo) or self.on_top.changes("xla")):
            tree = self.vault.tree(builder)
            if is_built and (folder := local_folder(tree.read, pin_checks.root_of(tree))):
                message = f"{builder.repo} builds with the XLA in {folder}, and the run can't record which that is."
                self.notes.append(warning("xla-pin", message, f"--xla {folder}", f"xla={folder}"))
                return None
            return Source(pin.repo, pin.commit, pinned=True)
        return self._pinned_clone(repo or pin.repo, pin)

    def _pinned_clone(self, repo: str, pin: Pin) -> Source:
        xla = self._pinned(repo, pin)
        clone = Repository(Path(xla.path))
        if clone.work_tree and clone.ask("status", "--porcelain", "--untracked-files=no"):
            message = f"{xla.repo} has uncommitted edits. They are not built, because XLA is pinned."
            self.notes.append(warning("xla-pin", message, f"--xla {xla.repo}", f"xla={xla.repo}"))
        return xla

    def _pinned(self, repo: str, pin: Pin) -> Source:
        try:
            source = self._source(str(SourceSpec(repo, pin.commit)), "")
        except BadInput as failure:
            raise BadInput(
                failure.message, f"That commit is pinned, and comes from {pin.repo}. Fetch it first."
            ) from None
        return msgspec.structs.replace(source, pinned=True, ref=PINNED)

    def _source(self, text: str, default_repo: str) -> Source:
        """Return the commit that `text` names, or a snapshot of the working tree that it names."""
        # A well-known name by itself is that repository, and not a branch of the default one.
        is_repository = text.lower() in (known.lower() for known in (*JAX_REPOSITORIES, *XLA_REPOSITORIES))
        spec = SourceSpec(text, "HEAD") if is_repository else parse_source(text)
        name = spec.repo or default_repo
        repository, commit = find_revision(self.home, name, spec.ref or "HEAD", self.progress)
        committed_tree = repository.text("rev-parse", f"{commit}^{{tree}}")
        tree = committed_tree
        if spec.ref is None and repository.work_tree:
            tree = self.vault.snapshot(repository)
            for path in IGNORED_BUILD_FILES:
                if (repository.path / path).exists() and repository.ask("check-ignore", path):
                    message = f"{repository.path / path} is ignored by git, so the build does not see it."
                    self.notes.append(warning("ignored-files", message, "Give its options with --bazel-option"))
        shown = name if is_path(name) else repository.name
        return Source(
            shown,
            commit,
            tree,
            edited=tree != committed_tree,
            ref=spec.ref,
            path=str(repository.path),
            objects=repository.objects,
        )
