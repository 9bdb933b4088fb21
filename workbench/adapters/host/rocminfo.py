"""Reading rocminfo's output. Its exit code is no guide, so only the text counts."""

import re

from workbench.adapters.host.gpu import Gpu, Problem, ProblemId, is_integrated, problem, under_wsl
from workbench.base.text import one_line, plain

_TARGET = re.compile(r"gfx[0-9]{1,2}[0-9a-f]{2}")
_FAILURE = re.compile(
    r"(?P<module>ROCk module is NOT (?:loaded|live))"
    r"|Unable to open /dev/kfd read-write: *(?P<kfd>Permission denied|No such file|.*)"
    # Older releases look at the groups without trying the device, and give the runtime's status as a number.
    r'|not member of "(?P<group>[\w-]+)" group'
    r"|(?P<hsa>HSA_STATUS_ERROR\w*)"
    r"|(?:Call returned|initialization failed:) (?P<status>0x[0-9a-fA-F]{1,8}|[0-9]{1,9})\b"
)
# These say only that the runtime did not start, so any other failure says more.
_NOT_STARTED = re.compile(r"hsa_init Failed|No WDDM adapters found|ROCm initialization failed|hsa api call failure")
_WSL = re.compile(r"WSL environment detected|WDDM|librocdxg")
_GROUP = re.compile(r'not member of "([\w-]+)" group')
_OUT_OF_RESOURCES = ("4104", "0x1008")
# The fields that are read, and whatever can follow one of them.
_LABEL = re.compile(
    r"\s+(?=(?:Uuid|(?:Marketing |Vendor )?Name|Feature|Profile|Node|Device Type|Cache Info|Compute Unit|SIMDs per CU"
    r"|Memory Properties|Features|Pool Info|Segment|(?<!Max )(?<!Min )(?<!Cacheline )(?<!Wavefront )Size|ISA Info):"
    r"|\*{3}|Agent \d)(?<!Marketing )(?<!Vendor )"
)
# What can follow the reason for which /dev/kfd did not open.
_ABOUT_GROUPS = re.compile(r" +(?:\S+ is (?:not )?member of|Failed to |hsa api call).*")


def read_rocminfo(output: str) -> tuple[list[Gpu], Problem | None]:
    """Return the GPUs that rocminfo lists, and, when there are none, why not."""
    text = _with_line_breaks(plain(output))
    gpus: list[Gpu] = []
    # An agent starts at a Name line that is not an ISA's. That also reads listings that were cut down with grep.
    _preamble, *agents = re.split(r"^[ \t]*Name:(?![ \t]*amdgcn)", text, flags=re.MULTILINE)
    for agent in agents:
        target = agent.partition("\n")[0].strip()
        if _TARGET.fullmatch(target) and _field(agent, "Device Type") in ("GPU", ""):
            gpus.append(_read_gpu(len(gpus), target, agent))
    if gpus:
        return gpus, None
    failure = _first_failure(text)
    return [], under_wsl(failure) if _WSL.search(text) else failure


def _with_line_breaks(text: str) -> str:
    """Return the listing with each field on a line of its own. Pasting it into a form can take the breaks out."""
    return "\n".join(_LABEL.sub("\n", " ".join(line.split())) for line in text.splitlines())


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
    is_listing = re.search(r"HSA Agents|Device Type:|Marketing Name:", text)
    found = _FAILURE.search(text)
    if found and not (found["group"] and is_listing):
        return _known_failure(found, text)
    if is_listing:
        return problem(ProblemId.NO_GPU_AGENT)
    if not_started := _NOT_STARTED.search(text):
        kind = ProblemId.WSL_NO_GPU if _WSL.search(text) else ProblemId.HSA_ERROR
        return problem(kind, not_started[0])
    return problem(ProblemId.ROCMINFO_FAILED, one_line(text)[:200] or "it is empty.")


def _known_failure(found: re.Match[str], text: str) -> Problem:
    if found["module"]:
        return problem(ProblemId.MODULE_NOT_LOADED)
    if found["hsa"] or found["status"]:
        return _runtime_failure(found["hsa"] or found["status"])
    if found["group"] or found["kfd"] == "Permission denied":
        group = _GROUP.search(text)
        return problem(ProblemId.KFD_PERMISSION_DENIED, group[1] if group else "render")
    if found["kfd"] == "No such file":
        return problem(ProblemId.KFD_MISSING)
    return problem(ProblemId.KFD_OPEN_FAILED, _ABOUT_GROUPS.sub("", found["kfd"]).strip())


def _runtime_failure(status: str) -> Problem:
    if status.endswith("OUT_OF_RESOURCES") or status.lower() in _OUT_OF_RESOURCES:
        return problem(ProblemId.HSA_OUT_OF_RESOURCES)
    return problem(ProblemId.HSA_ERROR, f"status {status}" if status[0].isdecimal() else status)
