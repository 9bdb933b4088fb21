"""MaxText: what it needs, and the settings for a short run that stays on this machine."""

import re
from dataclasses import dataclass

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from workbench.adapters.upstream.bzlmod import Read
from workbench.base.vocabulary import Backend

VARIABLES = {"DECOUPLE_GCLOUD": "TRUE", "NO_GCE_CHECK": "true", "HF_HUB_DISABLE_TELEMETRY": "1"}
UNSET = ["UPLOAD_DATA_TO_TENSORBOARD"]

_ENTRY_POINTS = ("maxtext/trainers/pre_train/train.py", "MaxText/train.py")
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
            "enable_checkpointing", "enable_checkpoint_cloud_logger", "enable_goodput_recording", "monitor_goodput",
            "enable_pathways_goodput", "monitor_step_time_deviation", "enable_gcp_goodput_metrics",
            "enable_gcp_step_deviation_metrics", "report_heartbeat_metric_for_gcp_monitoring",
            "report_performance_metric_for_gcp_monitoring", "use_vertex_tensorboard", "enable_tensorboard",
            "gcs_metrics", "save_config_to_gcs", "managed_mldiagnostics", "collect_stack_trace", "enable_wandb",
            "log_config",
        ),
        "false",
    ),
}  # fmt: skip
_TINY_MODEL = {
    "base_emb_dim": "256", "base_mlp_dim": "1024", "base_num_decoder_layers": "2", "base_num_query_heads": "4",
    "base_num_kv_heads": "4", "head_dim": "64", "vocab_size": "2048",
}  # fmt: skip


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
        """Only the settings that this MaxText has, since it refuses others."""
        ours = {
            "run_name": "run",
            "base_output_directory": output,
            "hardware": "gpu" if backend == Backend.ROCM else "cpu",
        }
        ours |= _LOCAL | (_TINY_MODEL if options.get("model_name", "default") == "default" else {})
        settings = {key: value for key, value in ours.items() if key in self.keys} | options
        return [f"{key}={value}" for key, value in settings.items()]


def read_maxtext(read: Read, metadata: str = "") -> MaxText | None:
    """`metadata` is a wheel's. None when these files are not MaxText."""
    places = ((root, entry) for root in ("src/", "") for entry in _ENTRY_POINTS if read(root + entry) is not None)
    root, entry = next(places, ("", ""))
    configs = (f"{package}/configs/base.yml" for package in ("maxtext", "MaxText"))
    if not entry or not (config := next((path for path in configs if read(root + path)), "")):
        return None
    lists = [_parsed((read(root + file) or read(file) or "").splitlines()) for file in _REQUIREMENT_FILES]
    declared = _parsed(re.findall(r"^Requires-Dist: (.*)", metadata, re.MULTILINE))
    lists.append([need for need in declared if "extra" not in str(need.marker) or '"tpu"' in str(need.marker)])
    for need in lists[-1]:
        need.marker = None if "extra" in str(need.marker) else need.marker
    bounds = [bound for needs in lists for need in needs if need.name == "jax" for bound in need.specifier]
    floors = [Version(bound.version) for bound in bounds if bound.operator in (">=", "==")]
    python = re.search(r'(?im)^requires-python(?::| =) "?([^"\n]+)', metadata or read("pyproject.toml") or "")
    needs = next(filter(None, lists), [])
    return MaxText(
        root,
        entry.removesuffix(".py").replace("/", "."),
        config,
        re.findall(r"^(\w+) *:", read(root + config) or "", re.MULTILINE),
        SpecifierSet(python[1] if python else ""),
        max(floors, default=None),
        [str(need) for need in needs if not need.url and not _LEFT_OUT.fullmatch(canonicalize_name(need.name))],
    )


def _parsed(lines: list[str]) -> list[Requirement]:
    needs = []
    for line in lines:
        try:
            needs.append(Requirement(re.sub(r"(^|\s)#.*", "", line).strip()))
        except InvalidRequirement:
            continue
    return needs
