"""Which builds make the wheels that come from source."""

import os
import shutil
from pathlib import Path

from workbench.adapters.bazel.build import Build
from workbench.adapters.host import tools
from workbench.adapters.sources.source import Source
from workbench.adapters.upstream.layouts import probe_layout
from workbench.base.checks import Check
from workbench.base.errors import BadInput
from workbench.base.process import Step
from workbench.base.settings import SHELL_SAFE
from workbench.base.vocabulary import PLUGIN_KINDS, Origin, StageName, WheelKind
from workbench.engine.planning.context import PlanContext
from workbench.features.wheels.choice import built_kinds, source_needs
from workbench.features.wheels.compiled_build import CompiledBuild, describe_source, wheel_from_source
from workbench.features.wheels.keys import jax_wheel_key
from workbench.features.wheels.model import WheelsPlan
from workbench.features.wheels.options import WheelOptions


def slot_for(context: PlanContext) -> Path:
    """Return the folder to build in. Builds whose flags differ each have one, so that Bazel stays warm for all."""
    if context.recipe.plugin_package:
        name = context.recipe.plugin_package
    elif not source_needs(context.recipe).builds_plugin:
        name = "cpu"
    elif context.resolved.plugin_repo:
        name = "rocm-jax"
    else:
        name = "rocm"
    return context.home.build / "slots" / name


def plan_builds(context: PlanContext, section: WheelsPlan, checks: list[Check]) -> None:
    """Add each wheel that comes from source to `section`, and a build for those that are not stored."""
    _refuse_unquotable_options(context.recipe[WheelOptions])
    resolved = context.resolved
    kinds = built_kinds(context.recipe)
    if resolved.jax and context.jax_tree:
        if WheelKind.JAX in kinds:
            _plan_jax_wheel(context, resolved.jax, section, checks)
        if in_jax := _kinds_compiled_in_jax(context, kinds):
            CompiledBuild(context, section, checks, in_jax, {"jax": resolved.jax, "xla": resolved.xla}).plan()
    plugin_kinds = [kind for kind in kinds if kind in PLUGIN_KINDS]
    if resolved.plugin_repo and plugin_kinds:
        sources = {"plugin_repo": resolved.plugin_repo, "xla": resolved.plugin_xla, "jax": resolved.jax}
        CompiledBuild(context, section, checks, plugin_kinds, sources).plan()
    if section.builds:
        section.links = context.machine.toolchain.programs_off_build_path()


def _refuse_unquotable_options(options: WheelOptions) -> None:
    for option in (*options.bazel_option, *options.bazel_startup_option, *options.symbols):
        if not SHELL_SAFE.fullmatch(option):
            fix = "Write it as --flag=value without spaces or shell characters, or put it in ~/.bazelrc."
            raise BadInput(f"build.py hands options to a shell unquoted, which would break '{option}'.", fix)


def _kinds_compiled_in_jax(context: PlanContext, kinds: list[WheelKind]) -> list[WheelKind]:
    """Return those of `kinds` that JAX's own build.py makes. Some commits leave the plugin to rocm-jax."""
    assert context.layout is not None
    can_build_plugin = context.layout.builds_rocm_wheels or context.recipe[WheelOptions].build_command
    possible: list[WheelKind] = [WheelKind.JAXLIB]
    if can_build_plugin and not context.resolved.plugin_repo:
        possible += PLUGIN_KINDS
    return [kind for kind in kinds if kind in possible]


def _plan_jax_wheel(context: PlanContext, jax: Source, section: WheelsPlan, checks: list[Check]) -> None:
    """The jax wheel is pure Python, so it needs neither Bazel nor a container."""
    tree = context.vault.tree(jax)
    if "setup.py" not in tree.entries and "[project]" not in (tree.read("pyproject.toml") or ""):
        raise BadInput(f"{jax.repo} has no jax package to build.", "Leave jax out of --build.")
    key = jax_wheel_key(tree, checks)
    wheel = wheel_from_source(context, WheelKind.JAX, "jax", probe_layout(tree.read), {"jax": jax}, key)
    section.wheels.append(wheel)
    if wheel.origin == Origin.STORED:
        return
    folder = f"{section.slot}/jax-wheel"
    output = f"{section.slot}/out-jax-wheel"
    argv = [tools.uv_program(), "build", "--wheel", "--no-build-logs", "--python", tools.base_python()]
    variables = {
        "JAX_RELEASE": "1",
        "PATH": f"{os.path.dirname(shutil.which('git') or '')}:{tools.SYSTEM_PATH}",
        "LANG": "C.UTF-8",
        **tools.uv_variables(context.home),
    }
    step = Step(StageName.BUILD, folder, [*argv, f"--out-dir={output}"], variables, isolated=True)
    made_from = {"jax": describe_source(jax)}
    section.builds.append(Build("jax-wheel", [WheelKind.JAX], {folder: jax}, step, [output], made_from=made_from))
