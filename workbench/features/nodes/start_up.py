"""The variables with which a rank finds its GPUs and the other ranks."""

import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec

from workbench.adapters.host import masks
from workbench.adapters.host.gpu import Gpu
from workbench.base.errors import NotReady
from workbench.base.process import Step
from workbench.base.text import counted
from workbench.engine.records.folder import RunFolder

# MaxText would take either as the numbers of its devices, though they count GPUs that our masks hide.
_MISLEADING = [masks.CUDA, "SLURM_STEP_GPUS", "GPU_DEVICE_ORDINAL"]
# JAX reads the number of ranks, and its own, from Slurm's variables alone. A container inherits none of them.
_FROM_SLURM = (
    "SLURM_JOB_ID", "SLURM_JOB_NODELIST", "SLURM_STEP_NODELIST", "SLURM_STEP_NUM_NODES", "SLURM_NNODES", "SLURM_NTASKS",
    "SLURM_PROCID", "SLURM_LOCALID", "SLURM_NODEID", "SLURMD_NODENAME",
)  # fmt: skip
_PORT_OF_MAXTEXT_ON_CPUS = 1234


class Place(NamedTuple):
    """Where a rank stands among the run's ranks, and among those of its node."""

    rank: int
    ranks: int
    local_rank: int
    local_ranks: int


def share_of(gpus: Sequence[Gpu], place: Place) -> range:
    """Return the positions, among its node's GPUs, of those that are a rank's. Neighbours stay together."""
    each, left_over = divmod(len(gpus), place.local_ranks)
    if left_over or not each:
        message = f"{counted(len(gpus), 'GPU')} can't be shared evenly by {counted(place.local_ranks, 'rank')}."
        raise NotReady(message, "Change --ranks-per-node, or ask Slurm for more: --slurm-test=--gpus-per-node=8")
    return range(place.local_rank * each, (place.local_rank + 1) * each)


def with_gpus(step: Step, gpus: Sequence[Gpu], share: range) -> Step:
    """Return the step with its share of this node's GPUs."""
    variables = {
        # ROCr still sees them all, so that RCCL can copy straight to another rank's GPU.
        masks.ROCR: ",".join(gpu.device for gpu in gpus),
        masks.HIP: ",".join(map(str, share)),
        # Without this, JAX under Slurm takes one GPU: the one whose number is the rank's on its node.
        "JAX_LOCAL_DEVICE_IDS": ",".join(map(str, range(len(share)))),
    }
    return msgspec.structs.replace(step, env=step.env | variables, unset=[*step.unset, *_MISLEADING])


def wanted_port(step: Step) -> int:
    """Return the port at which rank 0 has to listen, or 0 if any will do."""
    if _is_maxtext_on_cpus(step):
        return _PORT_OF_MAXTEXT_ON_CPUS
    chosen = step.env.get("JAX_COORDINATOR_PORT", os.environ.get("JAX_COORDINATOR_PORT", ""))
    return int(chosen) if chosen.isdecimal() else 0


def with_coordinator(step: Step, place: Place, host: str, port: int) -> Step:
    """Return the step such that `jax.distributed.initialize()` needs no arguments, and MaxText no setting."""
    variables = {name: os.environ[name] for name in _FROM_SLURM if name in os.environ}
    variables["JAX_COORDINATOR_ADDRESS"] = f"{host}:{port}"
    # MaxText reads these on GPUs. What it calls a node is a process.
    variables["JAX_COORDINATOR_IP"] = host
    variables["JAX_COORDINATOR_PORT"] = str(port)
    variables["NNODES"] = str(place.ranks)
    variables["NODE_RANK"] = str(place.rank)
    if _is_maxtext_on_cpus(step):
        # There it reads those of a Kubernetes job, and takes JAX's own variable for a host without a port.
        variables["JAX_COORDINATOR_ADDRESS"] = host
        variables["JOB_INDEX"] = "0"
        variables["JOB_COMPLETION_INDEX"] = str(place.rank)
        variables["PROCESSES_IN_JOB"] = str(place.ranks)
        variables["JAX_PROCESS_COUNT"] = str(place.ranks)
    variables |= _without_proxy(host, os.environ | step.env)
    return msgspec.structs.replace(step, env=step.env | variables)


def with_own_dumps(step: Step, folder: RunFolder, rank: int) -> Step:
    """All ranks give their HLO dumps the same names. The run's are rank 0's, and the others' go beside their logs."""
    flags = step.env.get("XLA_FLAGS")
    if rank == 0 or not flags:
        return step
    own = folder.rank_log(rank).with_suffix(".hlo")
    return msgspec.structs.replace(step, env=step.env | {"XLA_FLAGS": flags.replace(str(folder.dumps), str(own))})


def _is_maxtext_on_cpus(step: Step) -> bool:
    return "hardware=cpu" in step.argv


def _without_proxy(host: str, variables: Mapping[str, str]) -> dict[str, str]:
    """gRPC would go to rank 0 through a site's web proxy, and wait there until its time is up."""
    if not any(variables.get(name) for name in ("grpc_proxy", "https_proxy", "http_proxy")):
        return {}
    exempt = variables.get("no_grpc_proxy") or variables.get("no_proxy")
    return {"no_grpc_proxy": f"{exempt},{host}" if exempt else host}
