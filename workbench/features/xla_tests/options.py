"""The recipe keys of XLA's tests and tools. `test`, `suite` and `keyword` are shared with JAX's tests."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from workbench.base.text import counted
from workbench.engine.recipe.keys import Group, ListKey, NumberKey, Options, SwitchKey, TextKey
from workbench.engine.recipe.model import Recipe
from workbench.features.command.options import CommandKey
from workbench.features.jax_tests.options import AFFECTED, JaxTestOptions, is_xla_test


class XlaTestOptions(Options):
    GROUP = Group.WORKLOAD

    affected_depth = NumberKey[int](
        100, "N", "How many libraries away from a changed file a test is still affected.", label="Depth", default=1
    )
    skip_gpu_tests = SwitchKey(101, "", "Leave out those of XLA's tests that need a GPU.", label="No GPU tests")


class ArgumentsKey(CommandKey):
    """Arguments that are passed on exactly, each after a flag of its own."""

    HAS_OPTION = True

    def as_flags(self, value: list[str]) -> list[str]:
        return ListKey.as_flags(self, value)


class XlaToolOptions(Options):
    GROUP = Group.WORKLOAD

    xla_tool = TextKey(
        102, "NAME", "One of XLA's tools to run in place of tests, or its label.", label="Tool", selects_workload=True
    )
    tool_arg = ArgumentsKey(
        103, "ARG", "An argument for that tool.", label="Arguments", is_free_text=True, holds_arguments=True
    )

    @classmethod
    def implied_values(cls, given: Mapping[str, Any], base: Path) -> dict[str, Any]:
        """The tool runs where its arguments were given."""
        is_given = given.get("tool_arg") and not given.get("command_dir")
        return {"command_dir": str(base)} if is_given else {}


def named_tests(recipe: Recipe) -> list[str]:
    """Return the recipe's tests, with those of the suites that it saves."""
    options = recipe[JaxTestOptions]
    return [*options.test, *(test for name in options.suite for test in options.suites.get(name, []))]


def wants_affected(recipe: Recipe) -> bool:
    options = recipe[JaxTestOptions]
    return AFFECTED in options.suite and AFFECTED not in options.suites


def selects_xla_tests(recipe: Recipe) -> bool:
    return wants_affected(recipe) or any(map(is_xla_test, named_tests(recipe)))


def describe_tests(recipe: Recipe) -> str:
    options = recipe[JaxTestOptions]
    parts = ["affected tests" if name == AFFECTED else f"{name} suite" for name in options.suite]
    if len(options.test) == 1:
        label, _, case = options.test[0].partition("::")
        parts.append(case or (label if label.endswith(("...", ":all")) else Path(label.rpartition(":")[2]).name))
    elif options.test:
        parts.append(counted(len(options.test), "XLA test"))
    words = " + ".join(parts)
    return f"{words} -k {options.keyword}" if options.keyword else words
