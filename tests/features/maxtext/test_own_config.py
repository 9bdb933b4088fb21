"""The user's own MaxText YAML, and the settings that go with it."""

from pathlib import Path

import pytest
import yaml

from tests.support.planning import messages, plan_for
from tests.support.repos import Repo, maxtext_files
from workbench.base.errors import BadInput
from workbench.base.json_values import encode
from workbench.base.redaction import public_json
from workbench.base.vocabulary import Backend
from workbench.engine.planning.planner import make_plan
from workbench.engine.records.plan import Plan
from workbench.features.command.model import CommandPlan
from workbench.features.maxtext.own_config import read_own_config
from workbench.features.maxtext.settings import Settings

MAXTEXTS = {"base.yml": "steps: 1\n", "gpu/llama.yml": "base_config: base.yml\nattention: cudnn_flash_te\n"}
MINE = "# Größe\nbase_config: base.yml\nsteps: 5\nlearning_rate: 1e-5\n"


def read(folder, text, model_name="", encoding="utf-8"):
    (folder / "mine.yaml").write_bytes(text.encode(encoding))
    return read_own_config(folder / "mine.yaml", MAXTEXTS.get, model_name)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (MINE, "utf-8-sig"),
        (MINE, "utf-16"),
        (MINE.replace("\n", "\r\n"), "utf-8"),
        (MINE.replace(" ", "\xa0"), "utf-8"),
    ],
)
def test_the_copy_is_the_same_however_the_file_was_saved(tmp_path, text, encoding):
    assert read(tmp_path, text, encoding=encoding).files == {"config.yml": MINE}


def test_bases_and_the_model_are_kept_and_the_copy_needs_no_original(home, tmp_path):
    for name, text in {
        "shared/team.yml": "base_config: 'gpu/llama.yml'\nsteps: 9\nmodel_name: ours\n",
        "models/ours.yml": "head_dim: 8\n",
        "jobs/.keep": "",
    }.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)
    config = read(tmp_path / "jobs", "é: 1\nbase_config: ../shared/team.yml  # ours\nsteps: 5\n")
    assert (config.settings["steps"], config.settings["attention"]) == ("5", "cudnn_flash_te")
    copy = config.keep(home)
    base = copy.with_name(yaml.safe_load(copy.read_text())["base_config"])
    assert yaml.safe_load(base.read_text())["steps"] == 9
    assert (copy.parent / "models/ours.yml").read_text() == "head_dim: 8\n"
    assert read_own_config(copy, MAXTEXTS.get).files == config.files


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "has no MaxText settings"),
        ("steps=5 model_name=x\n", "has no MaxText settings"),
        ("steps: 5\n\tmodel_name: x\n", "line 2"),
        ("steps: 5\nmodel_name:x\n", "line 2: a setting's name needs a colon and a space"),
        ("steps: 5\n\nsteps: 6\n", "line 3: 'steps' is given twice"),
        ("steps: 5\nbase_config: bsae.yml\n", "line 2: there is no 'bsae.yml'"),
        ("base_config:\n", "there is no ''"),
        ("base_config: mine.yaml\n", "each other's base_config"),
        ("steps: \x00\x1b5 steps\n", "control character"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, text, cause):
    with pytest.raises(BadInput, match=cause):
        read(tmp_path, text)


def test_only_the_output_folder_and_the_hardware_are_added(tmp_path):
    known = ["run_name", "base_output_directory", "hardware", "attention", "steps", "dataset_type"]
    settings = Settings(Backend.ROCM, known, {"steps": "7"}, read(tmp_path, "base_config: base.yml\nrun_name: big\n"))
    given = dict(word.split("=") for word in settings.arguments())
    assert given.pop("base_output_directory").endswith("/maxtext")
    assert given == {"run_name": "big", "hardware": "gpu", "steps": "7"}
    assert list(settings.checks("MaxText")) == []


@pytest.mark.parametrize(
    ("typed", "ours"),
    [
        ({}, None),
        ({"model_name": "llama3-8b"}, "set attention=dot_product and max_target_length=256, which can hide"),
        ({"model_name": "llama3-8b", "attention": "flash"}, "set max_target_length=256, which"),
        ({"model_name": "llama3-8b", "attention": "flash", "max_target_length": "8192"}, None),
    ],
)
def test_a_real_model_is_told_which_settings_are_ours(typed, ours):
    said = [check.message for check in Settings(Backend.ROCM, list(typed), typed, None).checks("MaxText")]
    assert len(said) == bool(ours)
    assert all(ours in message for message in said)


@pytest.mark.process
def test_a_repeat_reads_the_kept_copy_and_no_token_is_stored(home, tmp_path):
    file = tmp_path / "mine.yaml"
    file.write_text("base_config: base.yml\nstpes: 5\nattention: cudnn_flash_te\nhf_access_token: opensesame42\n")
    flags = {"backend": "cpu", "build": "none", "prebuilt_version": "0.10.2", "maxtext_config": file}
    first = plan_for(home, **flags, maxtext=Repo(tmp_path / "maxtext", maxtext_files()))
    step = first[CommandPlan].command
    assert "Did you mean steps?" in messages(first, "maxtext")
    assert "runs only on a GPU" in messages(first, "transformer-engine")
    assert (step.cwd, step.env["HF_TOKEN"]) == (str(Path.cwd()), "opensesame42")
    assert "opensesame" not in Path(step.argv[3]).read_text() + public_json(first).decode()

    file.write_text("base_config: base.yml\nsteps: 6\n")
    stored = Plan.decode(encode(first))
    assert make_plan(home, first.recipe, resolved=stored.resolved)[CommandPlan].command.argv == step.argv
    assert make_plan(home, first.recipe).selection != first.selection
