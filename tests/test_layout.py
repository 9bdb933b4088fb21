"""The rules of the layout that import-linter can't state."""

import ast
import re
from pathlib import Path

import msgspec
import pytest

from workbench.engine.features import CommandSpec, Feature, HelpSection, install, installed_features, load_target
from workbench.registry import FEATURES

PACKAGE = Path(__file__).parents[1] / "workbench"
FEATURE_FILES = [path for path in sorted(PACKAGE.glob("features/*/**/*.py")) if "seed" not in path.parts]
# The smoke test's matrices and the standard library's bisect are no features.
NAME_OF_A_FEATURE = re.compile(r"(?i)maxtext|practice|bisection|\bbisect\b(?! import)|matri(x|ces)\b(?! product|\()")


def targets_in(value):
    if isinstance(value, msgspec.Struct):
        return targets_in(msgspec.structs.astuple(value))
    if isinstance(value, list | tuple):
        return [target for item in value for target in targets_in(item)]
    return [value] if isinstance(value, str) and re.fullmatch(r"[\w.]+:\w+", value) else []


def imports_of(path):
    names = []
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names += [f"{node.module}.{alias.name}" for alias in node.names]
    return [name.split(".") for name in names]


def feature_and_part(path):
    feature, part, *_ = path.relative_to(PACKAGE / "features").with_suffix("").parts
    return feature, part


def test_every_feature_is_in_the_registry():
    assert {feature.name for feature in FEATURES} == {feature_and_part(path)[0] for path in FEATURE_FILES}


def test_every_target_of_a_manifest_is_in_its_own_feature_and_can_be_imported():
    targets = [(feature.name, target) for feature in FEATURES for target in targets_in(feature)]
    assert len(targets) > 40
    for name, target in targets:
        assert target.startswith(f"{name}.")
        assert load_target(target)


def test_a_command_is_claimed_only_once():
    second = Feature("second", commands=[CommandSpec("run", "second.commands:run", HelpSection.BUILD, "Run.")])
    with pytest.raises(ValueError, match="the command run"):
        install([*FEATURES, second])
    assert installed_features() == FEATURES


def test_nothing_below_the_features_names_one():
    floors = [PACKAGE / floor for floor in ("cli", "tui", "engine", "adapters", "base")]
    files = [path for floor in floors for path in floor.rglob("*") if path.suffix in (".py", ".toml", ".tcss")]
    lines = [f"{path.name}: {line.strip()}" for path in files for line in path.read_text().splitlines()]
    assert [line for line in lines if NAME_OF_A_FEATURE.search(line)] == []


@pytest.mark.parametrize(
    ("part", "front_end"),
    [("commands", (["click"], ["workbench", "cli"])), ("screens", (["textual"], ["workbench", "tui"]))],
)
def test_only_commands_import_click_and_only_screens_import_textual(part, front_end):
    library, toolkit = front_end
    for path in FEATURE_FILES:
        own_part = feature_and_part(path)[1]
        for name in imports_of(path):
            if own_part != part:
                assert name[:1] != library, path
            # A command may open the app.
            if own_part not in (part, "commands"):
                assert name[:2] != toolkit, path


def test_no_feature_imports_anothers_commands_or_screens():
    for path in FEATURE_FILES:
        feature, _ = feature_and_part(path)
        for name in imports_of(path):
            if name[:2] == ["workbench", "features"] and name[2] != feature:
                assert not {"commands", "screens"} & set(name[3:4]), path
