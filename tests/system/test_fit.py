"""Will it fit, with the real MaxText and the published ROCm compiler."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.support.command_line import CommandLine
from workbench.base.settings import Home
from workbench.features.maxtext.releases import release_wheel

pytestmark = pytest.mark.system

RELEASE = "0.2.4"
# Of the 220 packages that it lists, compiling a step imports these and what they bring.
IMPORTED = """
    absl-py aqtp drjax etils flax grain huggingface-hub jaxtyping jinja2 ml-collections omegaconf optax orbax-checkpoint
    pathwaysutils pillow psutil pydantic qwix sentencepiece sympy tiktoken tokamax tokenizers transformers
"""
CONFIG = """\
base_config: base.yml
base_emb_dim: 256
base_mlp_dim: 512
base_num_decoder_layers: 2
base_num_query_heads: 4
base_num_kv_heads: 2
head_dim: 64
vocab_size: 1024
max_target_length: 4096
per_device_batch_size: 2
attention: cudnn_flash_te
max_segments_per_seq: 1
dataset_type: synthetic
enable_checkpointing: false
log_config: false
"""
MEBIBYTE = 1 << 20


def list_only_what_is_imported(wheel):
    """Write the release anew with a shorter list of requirements. Its code stays as it is."""
    published = wheel.replace(wheel.with_suffix(".zip"))
    with zipfile.ZipFile(published) as old, zipfile.ZipFile(wheel, "w") as new:
        for name in old.namelist():
            content = old.read(name)
            if name.endswith("decoupled-requirements.txt"):
                lines = [line for line in content.decode().splitlines() if line[:1].isalpha()]
                content = "\n".join(line for line in lines if Requirement(line).name in IMPORTED.split())
            new.writestr(name, content)


def test_a_small_model_on_two_hosts(tmp_path):
    cli = CommandLine(tmp_path / "home", tmp_path)
    list_only_what_is_imported(release_wheel(Home(cli.home), RELEASE, print))
    (tmp_path / "mine.yaml").write_text(CONFIG, encoding="utf-8-sig", newline="\r\n")
    flags = ["--backend=offline", "--gfx=gfx942", "--topology=2x2", "--build=none", "--prebuilt-version=0.10.2"]
    flags += [f"--maxtext={RELEASE}", "--maxtext-config=mine.yaml", "--skip-check=disk"]
    flags += ["--xla-flag=--xla_gpu_enable_triton_gemm=false", "--set-env=XLA_PYTHON_CLIENT_MEM_FRACTION=0.0002"]

    record = cli.json("maxtext", *flags, code=1)
    (program,) = record["compiled"]
    memory = program["memory"]
    assert (record["executed"], record["command"], record["error"]["kind"]) == (False, None, "test")
    assert (program["name"], program["batch"], program["fits"]) == ("train_step", 2, False)
    assert memory["limit"] == int(206141652992 * 0.0002)
    assert "XLA_PYTHON_CLIENT_MEM_FRACTION=0.01 would hold it" in record["error"]["fix"]
    assert [finding["settings"] for finding in record["findings"]] == [
        {"set_env": ["XLA_PYTHON_CLIENT_MEM_FRACTION=0.01"]}
    ]
    # Each weight has two moments, all of four bytes, and each host splits them between its two GPUs.
    weights = 2 * 1024 * 256 + 2 * (3 * 256 * 512 + 2 * 256 * 256 + 2 * 256 * 128)
    batch = 6 * 2 * 4096 * 4
    assert memory["arguments"] == pytest.approx(weights * 12 / 2 + batch, rel=0.01)
    # The scores of attention alone would take 512 MiB without the stand-in. The logits can't be avoided.
    assert 2 * 4096 * 1024 * 2 < memory["temporaries"] < 256 * MEBIBYTE

    (trial,) = json.loads(Path(record["folder"], "fit.json").read_text())["cards"][0]["trials"]
    assert trial["training"]["mesh"] == {"data": 2, "fsdp": 2}
    assert memory["total"] / 3 < sum(buffer["bytes"] for buffer in trial["buffers"]) <= memory["total"]
    assert sum(kind["count"] for kind in trial["collectives"]) == program["collectives"] > 0
    # XLA was told the limit, and tried to get under it.
    assert "Can't reduce memory use below" in Path(record["folder"], "log").read_text()
    shown = cli("show", "last").stdout
    for words in (
        "nothing ran",
        "JAX 0.10.2 and MaxText 0.2.4",
        "Transformer Engine's attention",
        "all-gather",
        "RCCL",
    ):
        assert words in shown
    shutil.rmtree(cli.home)
