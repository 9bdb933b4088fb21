"""Each stored type has its own format number, and its own migrations."""

import importlib
import json
import pkgutil

import pytest

import workbench
from workbench.adapters.testing.results import read_results
from workbench.base.measure.training import read_steps
from workbench.base.storage import NewerFormat, Stored, load, load_problem, load_to_change, save


def rename_gfx_to_target(fields):
    fields["target"] = fields.pop("gfx")


def allow_several_targets(fields):
    fields["targets"] = fields.pop("target").split(",")


class Build(Stored, kw_only=True):
    """A type that has changed twice. The second migration can only work on what the first has made."""

    MIGRATIONS = (rename_gfx_to_target, allow_several_targets)

    targets: list[str]
    jobs: int = 8


class Note(Stored, kw_only=True):
    """A type that has never changed."""

    text: str


@pytest.fixture
def file(tmp_path):
    return tmp_path / "record.json"


@pytest.mark.parametrize(
    "fields",
    [
        {"gfx": "gfx90a,gfx942"},
        {"format": 1, "gfx": "gfx90a,gfx942"},
        {"format": 2, "target": "gfx90a,gfx942"},
        {"format": 3, "targets": ["gfx90a", "gfx942"]},
    ],
)
def test_a_file_of_any_earlier_format_is_migrated_as_it_is_read(file, fields):
    file.write_text(json.dumps(fields))
    assert load(file, Build) == Build(targets=["gfx90a", "gfx942"])
    assert json.loads(file.read_text()) == fields


def test_a_migrated_record_is_saved_in_the_current_format_and_not_migrated_again(file):
    file.write_text('{"format": 1, "gfx": "gfx942", "jobs": 2}')
    save(file, load_to_change(file, Build))
    assert json.loads(file.read_text()) == {"format": 3, "targets": ["gfx942"], "jobs": 2}
    assert load(file, Build) == Build(targets=["gfx942"], jobs=2)


def test_a_newer_file_is_refused_even_when_its_fields_would_fit(file):
    file.write_text('{"format": 4, "targets": ["gfx942"]}')
    assert load(file, Build) is None
    assert str(load_problem(file, Build)) == f"{file} was written by a newer workbench (format 4).\nUpgrade this one."
    with pytest.raises(NewerFormat):
        load_to_change(file, Build)


def test_the_format_of_one_type_does_not_affect_another(file):
    save(file, Note(text="kept"))
    assert json.loads(file.read_text()) == {"format": 1, "text": "kept"}
    assert load(file, Note) == Note(text="kept")
    file.write_text('{"format": 2, "text": "kept"}')
    with pytest.raises(NewerFormat):
        load_to_change(file, Note)


@pytest.mark.parametrize(
    "content",
    [
        '{"format": 0, "targets": []}',
        '{"format": "3", "targets": []}',
        '{"format": 1}',
        '{"format": 2, "target": 942}',
    ],
)
def test_a_bad_format_number_or_an_old_file_that_can_not_be_migrated_is_damaged(file, content):
    file.write_text(content)
    assert load(file, Build) is None
    assert load_problem(file, Build).message == f"{file} is damaged."


def stored_types_of_the_product():
    for module in pkgutil.walk_packages(workbench.__path__, "workbench."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
    types = []
    unvisited = [Stored]
    while unvisited:
        subclasses = unvisited.pop().__subclasses__()
        types += subclasses
        unvisited += subclasses
    return [kind for kind in types if kind.__module__.startswith("workbench.")]


def test_every_stored_type_writes_its_format_and_refuses_the_next(file):
    types = stored_types_of_the_product()
    assert {"Record", "Plan", "EnvState"} <= {kind.__name__ for kind in types}
    for kind in types:
        assert "format" in kind.__struct_encode_fields__, kind
        file.write_text(json.dumps({"format": kind.current_format() + 1}))
        assert isinstance(load_problem(file, kind), NewerFormat), kind


def test_results_of_a_newer_format_are_refused_and_not_read_as_none(file):
    file.write_text('{"type": "asked", "format": 1, "files": {"a.py": ["a.py"]}}\n')
    assert list(read_results(file).tests) == ["a.py"]
    file.write_text('{"type": "begun", "format": 2, "tests": ["a.py"]}\n')
    with pytest.raises(NewerFormat, match="format 2"):
        read_results(file)


def test_training_steps_of_a_newer_format_are_refused(file):
    file.write_text('{"format": 1, "step": 7}\n')
    assert [found.step for found in read_steps(file)] == [7]
    file.write_text('{"format": 2, "step": 7}\n')
    with pytest.raises(NewerFormat, match="format 2"):
        read_steps(file)
