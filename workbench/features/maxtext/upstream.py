"""MaxText: what it needs, and the settings for a short run that stays on this machine."""

import re
from dataclasses import dataclass
from itertools import product

from packaging.metadata import parse_email
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from workbench.adapters.upstream.bzlmod import Read
from workbench.base.vocabulary import Backend

VARIABLES = {"DECOUPLE_GCLOUD": "TRUE", "NO_GCE_CHECK": "true", "HF_HUB_DISABLE_TELEMETRY": "1"}
UNSET = ["UPLOAD_DATA_TO_TENSORBOARD"]

_ENTRY_POINTS = ("maxtext/trainers/pre_train/train.py", "MaxText/train.py")
_CONFIGS = ("maxtext/configs/base.yml", "MaxText/configs/base.yml")
_LISTS = "dependencies/requirements/generated_requirements"
# The first has none of Google Cloud's libraries.
_REQUIREMENT_FILES = (f"{_LISTS}/decoupled-requirements.txt", f"{_LISTS}/tpu-requirements.txt", "requirements.txt")
# The four wheels' own places, other accelerators, and tools for working on MaxText itself.
_LEFT_OUT = re.compile(r"jax|jaxlib|jax-(cuda|rocm).*|libtpu.*|nvidia-cu.*|py(lint|type|ink|test.*)|black|pre-commit")
_LOCAL = {
    "dataset_type": "synthetic",
    "steps": "20",
    "per_device_batch_size": "1",
    "max_target_length": "256",
    "attention": "dot_product",
    "skip_jax_distributed_system": "true",
    **dict.fromkeys(
        (
            "enable_checkpointing",
            "enable_checkpoint_cloud_logger",
            "enable_goodput_recording",
            "monitor_goodput",
            "enable_pathways_goodput",
            "monitor_step_time_deviation",
            "enable_gcp_goodput_metrics",
            "enable_gcp_step_deviation_metrics",
            "report_heartbeat_metric_for_gcp_monitoring",
            "report_performance_metric_for_gcp_monitoring",
            "use_vertex_tensorboard",
            "enable_tensorboard",
            "gcs_metrics",
            "save_config_to_gcs",
            "managed_mldiagnostics",
            "collect_stack_trace",
            "enable_wandb",
            "log_config",
        ),
        "false",
    ),
}
_TINY_MODEL = {
    "base_emb_dim": "256",
    "base_mlp_dim": "1024",
    "base_num_decoder_layers": "2",
    "base_num_query_heads": "4",
    "base_num_kv_heads": "4",
    "head_dim": "64",
    "vocab_size": "2048",
}


@dataclass
class MaxText:
    """`root` is the folder of a checkout that holds the package. In a wheel it is empty."""

    root: str
    module: str
    config: str
    keys: list[str]
    python: SpecifierSet
    jax_floor: Version | None
    requirements: list[str]

    def arguments(self, backend: str, output: str, options: dict[str, str]) -> list[str]:
        """Return the settings of a short local run, with the user's `options` on top."""
        ours = {
            "run_name": "run",
            "base_output_directory": output,
            "hardware": "gpu" if backend == Backend.ROCM else "cpu",
            **_LOCAL,
        }
        if options.get("model_name", "default") == "default":
            ours.update(_TINY_MODEL)
        # MaxText refuses a setting that it does not have.
        known = {key: value for key, value in ours.items() if key in self.keys}
        return [f"{key}={value}" for key, value in (known | options).items()]


def read_maxtext(read: Read, metadata: str = "") -> MaxText | None:
    """Return what these files say of themselves, or None if they are not MaxText. `metadata` is a wheel's."""
    for root, entry_point, config in product(("src/", ""), _ENTRY_POINTS, _CONFIGS):
        if read(root + entry_point) is None or not (settings := read(root + config)):
            continue
        declared, _ = parse_email(metadata)
        lists = [_parsed((read(root + file) or read(file) or "").splitlines()) for file in _REQUIREMENT_FILES]
        lists.append(_needs_of_tpu_install(declared.get("requires_dist", [])))
        return MaxText(
            root,
            module=entry_point.removesuffix(".py").replace("/", "."),
            config=config,
            keys=re.findall(r"^(\w+) *:", settings, re.MULTILINE),
            python=SpecifierSet(declared.get("requires_python", "") if metadata else _python_in_pyproject(read)),
            jax_floor=_oldest_jax([need for needs in lists for need in needs]),
            requirements=_to_install(next((needs for needs in lists if needs), [])),
        )
    return None


def _needs_of_tpu_install(lines: list[str]) -> list[Requirement]:
    """Return what `maxtext[tpu]` needs. A wheel's requirements are nearly all under its extras."""
    needs = []
    for need in _parsed(lines):
        if '"tpu"' in str(need.marker):
            need.marker = None
        if "extra" not in str(need.marker):
            needs.append(need)
    return needs


def _python_in_pyproject(read: Read) -> str:
    found = re.search(r'(?m)^requires-python = "([^"\n]+)', read("pyproject.toml") or "")
    return found[1] if found else ""


def _oldest_jax(needs: list[Requirement]) -> Version | None:
    bounds = [bound for need in needs if need.name == "jax" for bound in need.specifier]
    return max((Version(bound.version) for bound in bounds if bound.operator in (">=", "==")), default=None)


def _to_install(needs: list[Requirement]) -> list[str]:
    return [str(need) for need in needs if not need.url and not _LEFT_OUT.fullmatch(canonicalize_name(need.name))]


def _parsed(lines: list[str]) -> list[Requirement]:
    needs = []
    for line in lines:
        try:
            needs.append(Requirement(re.sub(r"(^|\s)#.*", "", line).strip()))
        except InvalidRequirement:
            continue
    return needs
