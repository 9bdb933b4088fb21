"""The settings that MaxText is given: ours, the user's config, and the user's KEY=VALUE words on top."""

from collections.abc import Iterator
from dataclasses import dataclass

from workbench.base.checks import Check, warning
from workbench.base.errors import suggest
from workbench.base.process import RUN_FOLDER
from workbench.base.vocabulary import Backend
from workbench.features.maxtext.own_config import OwnConfig

_SWITCHED_OFF = (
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
)
# These work everywhere, and are far from what a real training uses.
_UNLIKE_A_REAL_RUN = {"max_target_length": "256", "attention": "dot_product"}
_SHORT_RUN = {
    "dataset_type": "synthetic",
    "steps": "20",
    "per_device_batch_size": "1",
    **_UNLIKE_A_REAL_RUN,
    "skip_jax_distributed_system": "true",
    **dict.fromkeys(_SWITCHED_OFF, "false"),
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
class Settings:
    backend: Backend
    # The keys in this MaxText's base.yml.
    known: list[str]
    # The user's KEY=VALUE words.
    typed: dict[str, str]
    config: OwnConfig | None
    has_ranks: bool = False

    @property
    def chosen(self) -> dict[str, str]:
        """All that the user has set, in either way."""
        return (self.config.settings if self.config else {}) | self.typed

    @property
    def names_a_model(self) -> bool:
        return self.chosen.get("model_name", "default") != "default"

    def arguments(self) -> list[str]:
        """Return the words that follow the config on MaxText's command line."""
        # MaxText refuses a setting that it does not have.
        ours = {key: value for key, value in self._ours().items() if key in self.known}
        return [f"{key}={value}" for key, value in (ours | self.typed).items()]

    def _ours(self) -> dict[str, str]:
        ours = {
            "run_name": self.chosen.get("run_name") or "run",
            "base_output_directory": f"{RUN_FOLDER}/maxtext",
            "hardware": "cpu" if self.backend == Backend.CPU else "gpu",
        }
        if self.config is None:
            ours |= _SHORT_RUN | ({} if self.names_a_model else _TINY_MODEL)
        if self.has_ranks:
            # Otherwise each rank would train alone, and the run would pass.
            ours["skip_jax_distributed_system"] = "false"
        elif self.backend == Backend.CPU:
            # On that hardware, MaxText would otherwise look for the other hosts of a Kubernetes job.
            ours["skip_jax_distributed_system"] = "true"
        return ours

    def checks(self, title: str) -> Iterator[Check]:
        for key in self.chosen:
            if key.partition(".")[0] not in (*self.known, "base_config", "<<"):
                yield warning("maxtext", f"{title} has no setting '{key}' in base.yml.", suggest(key, self.known))
        if self.config is None:
            yield from self._notice_of_ours()
        elif not self.config.builds_on_maxtext and len(self.config.settings) < len(self.known) / 2:
            message = "The config names no base_config, so MaxText will lack the settings of its base.yml."
            yield warning("maxtext", message, "Add the line: base_config: base.yml")

    def _notice_of_ours(self) -> Iterator[Check]:
        ours = [f"{key}={value}" for key, value in _UNLIKE_A_REAL_RUN.items() if key not in self.typed]
        if not ours or not self.names_a_model:
            return
        harm = "can hide the very slowdown that you are looking for"
        if self.backend == Backend.OFFLINE:
            harm = "changes the memory greatly"
        message = f"The workbench set {' and '.join(sorted(ours))}, which {harm}."
        yield warning("maxtext", message, "Give your own values, or your own YAML with --maxtext-config")
