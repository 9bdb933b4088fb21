"""Reading rocminfo's output. Its exit code is no guide, so only the text counts."""

import re

from workbench.adapters.host.gpu import Gpu, Problem, is_integrated, problem
from workbench.base.text import one_line, plain

_TARGET = re.compile(r"gfx[0-9]{1,2}[0-9a-f]{2}")
_FAILURE = re.compile(
    r"(?P<module>ROCk module is NOT (?:loaded|live))"
    r"|Unable to open /dev/kfd read-write: *(?P<kfd>.*)"
    r"|(?P<hsa>HSA_STATUS_ERROR\w*)"
)


def read_rocminfo(output: str) -> tuple[list[Gpu], Problem | None]:
    text = plain(output)
    gpus: list[Gpu] = []
    # An agent starts at a Name line that is not an ISA's. That also reads listings that were cut down with grep.
    for block in re.split(r"^[ \t]*Name:(?![ \t]*amdgcn)", text, flags=re.MULTILINE)[1:]:
        target = block.partition("\n")[0].strip()
        if _TARGET.fullmatch(target) and _field(block, "Device Type") in ("GPU", ""):
            units = _number(_field(block, "Compute Unit"))
            integrated = is_integrated(target, units, is_apu="APU" in _field(block, "Memory Properties"))
            memory = _number(_field(block, "Size")) * 1024
            name, uuid = _field(block, "Marketing Name"), _field(block, "Uuid")
            gpus.append(Gpu(len(gpus), target, name, integrated, units, memory, uuid))
    return gpus, None if gpus else _first_failure(text)


def is_cut_short(output: str) -> bool:
    return "*** Done ***" not in output


def _field(block: str, name: str) -> str:
    found = re.search(rf"^[ \t]*{name}:(.*)", block, re.MULTILINE)
    return found[1].strip() if found else ""


def _number(value: str) -> int:
    found = re.match(r"[0-9]{1,18}", value)
    return int(found[0]) if found else 0


def _first_failure(text: str) -> Problem:
    """Old releases carry on after an error, and add a misleading second one."""
    found = _FAILURE.search(text)
    if found is None:
        if re.search(r"HSA Agents|Device Type:|Marketing Name:", text):
            return problem("no_gpu_agent")
        return problem("rocminfo_failed", one_line(text)[:200] or "it is empty.")
    if found["module"]:
        return problem("module_not_loaded")
    if found["hsa"]:
        is_resources = found["hsa"].endswith("OUT_OF_RESOURCES")
        return problem("hsa_out_of_resources" if is_resources else "hsa_error", found["hsa"])
    if "Permission denied" in found["kfd"]:
        group = re.search(r'not member of "([\w-]+)" group', text)
        return problem("kfd_permission_denied", group[1] if group else "render")
    return problem("kfd_missing" if "No such file" in found["kfd"] else "kfd_open_failed", found["kfd"].strip())
