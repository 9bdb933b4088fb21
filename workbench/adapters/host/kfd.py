"""GPUs as the kernel driver lists them. This needs no ROCm, and ignores the masks and the override."""

import os
import re
from contextlib import suppress
from pathlib import Path

from workbench.adapters.host.gpu import Gpu, Problem, is_integrated, problem

NODES = "sys/class/kfd/kfd/topology/nodes"


def target_name(major: int, minor: int, stepping: int) -> str:
    return f"gfx{major}{minor:x}{stepping:x}"


def read_topology(root: Path) -> list[tuple[int, Gpu]]:
    """Each GPU with its node's number. `root` is where /sys and /dev are."""
    gpus: list[tuple[int, Gpu]] = []
    nodes = [node for node in (root / NODES).glob("*") if node.name.isdigit()]
    for node in sorted(nodes, key=lambda node: int(node.name)):
        values = _properties(node / "properties")
        version = values.get("gfx_target_version", 0)
        if not values.get("simd_count") or not version:
            continue
        target = target_name(version // 10000 % 100, version // 100 % 100, version % 100)
        units = values["simd_count"] // (values.get("simd_per_cu") or 1)
        memory = _properties(node / "mem_banks/0/properties").get("size_in_bytes", 0)
        uuid = f"GPU-{values['unique_id']:016x}" if values.get("unique_id") else ""
        # A container sees every node, but may use only the cards whose render device it was given.
        minor = values.get("drm_render_minor")
        if minor and (root / "dev/dri").is_dir() and not (root / f"dev/dri/renderD{minor}").exists():
            continue
        gpus.append((int(node.name), Gpu(len(gpus), target, "", is_integrated(target, units), units, memory, uuid)))
    return gpus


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
    device = root / "dev/kfd"
    if not (root / NODES).is_dir():
        if (root / "dev/dxg").exists():
            message = "Under WSL only rocminfo can see the GPU, and it is not installed."
            return Problem("rocminfo_missing", message, "Install ROCm for WSL, or use --backend cpu.")
        return problem("module_not_loaded")
    try:
        os.close(os.open(device, os.O_RDWR))
    except FileNotFoundError:
        return problem("kfd_missing")
    except PermissionError:
        with suppress(KeyError):
            return problem("kfd_permission_denied", device.group())
        return problem("kfd_permission_denied", str(device.stat().st_gid))
    except OSError as error:
        return problem("kfd_open_failed", error.strerror or "")
    return None


def _properties(path: Path) -> dict[str, int]:
    try:
        text = path.read_text(errors="replace")
    except OSError:
        # A scheduler makes the nodes of other jobs' GPUs unreadable.
        return {}
    return {key: int(value) for key, value in re.findall(r"^(\w+) (\d{1,20})$", text, re.MULTILINE)}
