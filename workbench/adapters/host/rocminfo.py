"""Reading rocminfo's output. Its exit code is no guide, so only the text counts."""

import re

from workbench.adapters.host.gpu import Gpu, Problem, ProblemId, is_integrated, problem
from workbench.base.text import one_line, plain

_TARGET = re.compile(r"gfx[0-9]{1,2}[0-9a-f]{2}")
_FAILURE = re.compile(
    r"(?P<module>ROCk module is NOT (?:loaded|live))"
    r"|Unable to open /dev/kfd read-write: *(?P<kfd>.*)"
    r"|(?P<hsa>HSA_STATUS_ERROR\w*)"
)


def read_rocminfo(output: str) -> tuple[list[Gpu], Problem | None]:
    """Return the GPUs that rocminfo lists, and, when there are none, why not."""
    text = plain(output)
    gpus: list[Gpu] = []
    # An agent starts at a Name line that is not an ISA's. That also reads listings that were cut down with grep.
    _preamble, *agents = re.split(r"^[ \t]*Name:(?![ \t]*amdgcn)", text, flags=re.MULTILINE)
    for agent in agents:
        target = agent.partition("\n")[0].strip()
        if _TARGET.fullmatch(target) and _field(agent, "Device Type") in ("GPU", ""):
            gpus.append(_read_gpu(len(gpus), target, agent))
    if not gpus:
        return [], _first_failure(text)
    return gpus, None


def _read_gpu(index: int, target: str, agent: str) -> Gpu:
    compute_units = _number(_field(agent, "Compute Unit"))
    is_apu = "APU" in _field(agent, "Memory Properties")
    return Gpu(
        index=index,
        target=target,
        name=_field(agent, "Marketing Name"),
        integrated=is_integrated(target, compute_units, is_apu=is_apu),
        compute_units=compute_units,
        # The first size is that of the first memory pool, in KiB.
        memory=_number(_field(agent, "Size")) * 1024,
        uuid=_field(agent, "Uuid"),
    )


def is_cut_short(output: str) -> bool:
    return "*** Done ***" not in output


def _field(block: str, name: str) -> str:
    found = re.search(rf"^[ \t]*{name}:(.*)", block, re.MULTILINE)
    return found[1].strip() if found else ""


def _number(value: str) -> int:
    found = re.match(r"[0-9]{1,18}", value)
    return int(found[0]) if found else 0


def _first_failure(text: str) -> Problem:
    """Return the first failure in the text. Old releases carry on after one, and add a misleading second."""
    found = _FAILURE.search(text)
    if found is None:
        if re.search(r"HSA Agents|Device Type:|Marketing Name:", text):
            return problem(ProblemId.NO_GPU_AGENT)
        return problem(ProblemId.ROCMINFO_FAILED, one_line(text)[:200] or "it is empty.")
    if found["module"]:
        return problem(ProblemId.MODULE_NOT_LOADED)
    if found["hsa"]:
        if found["hsa"].endswith("OUT_OF_RESOURCES"):
            return problem(ProblemId.HSA_OUT_OF_RESOURCES)
        return problem(ProblemId.HSA_ERROR, found["hsa"])
    if "Permission denied" in found["kfd"]:
        group = re.search(r'not member of "([\w-]+)" group', text)
        return problem(ProblemId.KFD_PERMISSION_DENIED, group[1] if group else "render")
    if "No such file" in found["kfd"]:
        return problem(ProblemId.KFD_MISSING)
    return problem(ProblemId.KFD_OPEN_FAILED, found["kfd"].strip())
