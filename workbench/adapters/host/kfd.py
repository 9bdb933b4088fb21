"""GPUs as the kernel driver lists them. This needs no ROCm, and ignores the masks and the override."""

import os
import re
from pathlib import Path

from workbench.adapters.host.gpu import Gpu, Problem, ProblemId, is_integrated, problem

NODES = "sys/class/kfd/kfd/topology/nodes"


def target_name(major: int, minor: int, stepping: int) -> str:
    return f"gfx{major}{minor:x}{stepping:x}"


def read_topology(root: Path) -> list[tuple[int, Gpu]]:
    """Return each GPU that this process may use, after the number of its node. `root` is where /sys and /dev are."""
    gpus: list[tuple[int, Gpu]] = []
    for number in node_numbers(root):
        properties = node_properties(root, number)
        is_gpu = properties.get("simd_count") and properties.get("gfx_target_version")
        if is_gpu and _has_render_device(root, properties):
            gpus.append((number, _read_gpu(len(gpus), root / NODES / str(number), properties)))
    return gpus


def node_numbers(root: Path) -> list[int]:
    return sorted(int(node.name) for node in (root / NODES).glob("*") if node.name.isdigit())


def node_properties(root: Path, number: int) -> dict[str, int]:
    return _properties(root / NODES / str(number) / "properties")


def uuid_of(properties: dict[str, int]) -> str:
    unique_id = properties.get("unique_id")
    return f"GPU-{unique_id:016x}" if unique_id else ""


def _has_render_device(root: Path, properties: dict[str, int]) -> bool:
    """Return False for a card that a container was not given. A container sees the nodes of all cards."""
    minor = properties.get("drm_render_minor")
    if not minor or not (root / "dev/dri").is_dir():
        return True
    return (root / f"dev/dri/renderD{minor}").exists()


def _read_gpu(index: int, node: Path, properties: dict[str, int]) -> Gpu:
    # The version has two decimal digits for each part, so gfx90a is 90010.
    version = properties["gfx_target_version"]
    target = target_name(major=version // 10000 % 100, minor=version // 100 % 100, stepping=version % 100)
    compute_units = properties["simd_count"] // (properties.get("simd_per_cu") or 1)
    return Gpu(
        index=index,
        target=target,
        name="",
        integrated=is_integrated(target, compute_units),
        compute_units=compute_units,
        memory=_properties(node / "mem_banks/0/properties").get("size_in_bytes", 0),
        uuid=uuid_of(properties),
    )


def raw_topology(root: Path) -> str:
    """Return the text of the files that `read_topology` reads, each under its path."""
    files = sorted([*(root / NODES).glob("*/properties"), *(root / NODES).glob("*/mem_banks/0/properties")])
    parts = []
    for file in files:
        try:
            text = file.read_text(errors="replace")
        except OSError as error:
            text = f"can't be read: {error.strerror}\n"
        parts.append(f"/{file.relative_to(root)}:\n{text}")
    return "\n".join(parts) or f"/{NODES} has no nodes, or does not exist."


def access_problem(root: Path) -> Problem | None:
    """Return why this process can't open the driver, or None when it can."""
    device = root / "dev/kfd"
    if not (root / NODES).is_dir():
        if (root / "dev/dxg").exists():
            return problem(ProblemId.ROCMINFO_MISSING)
        return problem(ProblemId.MODULE_NOT_LOADED)
    try:
        os.close(os.open(device, os.O_RDWR))
    except FileNotFoundError:
        return problem(ProblemId.KFD_MISSING)
    except PermissionError:
        return problem(ProblemId.KFD_PERMISSION_DENIED, _group_of(device))
    except OSError as error:
        return problem(ProblemId.KFD_OPEN_FAILED, error.strerror or "")
    return None


def _group_of(device: Path) -> str:
    """Return the name of a device's group, or its number where it has no name, as in a container."""
    try:
        return device.group()
    except KeyError:
        return str(device.stat().st_gid)


def _properties(path: Path) -> dict[str, int]:
    try:
        text = path.read_text(errors="replace")
    except OSError:
        # A scheduler makes the nodes of other jobs' GPUs unreadable.
        return {}
    return {key: int(value) for key, value in re.findall(r"^(\w+) (\d{1,20})$", text, re.MULTILINE)}
