"""Descriptions of GPUs, in the text form of XLA's GpuTargetConfigProto."""

import re
from pathlib import Path

import msgspec

from workbench.adapters.envs.environment import INSIDE
from workbench.base.errors import BadInput
from workbench.base.text import plain
from workbench.base.typed_files import read_typed_text

OFFLINE_FOLDER = INSIDE / "offline"
_TEXT_OR_COMMENT = re.compile(r"""("[^"\n]*"?|'[^'\n]*'?)|#.*""")
_FROM_A_DUMP = "Give --gpu-spec the gpu_target_config.pbtxt of an HLO dump from that GPU."


class Description(msgspec.Struct, frozen=True):
    target: str
    name: str
    memory: int
    text: str


def read_description(path: Path) -> Description:
    """Read the few fields that the workbench needs. XLA parses the rest."""
    # XLA's parser takes neither a web page's non-breaking spaces nor a terminal's colours.
    text = plain(read_typed_text(path)).replace("\xa0", " ")
    # This drops the comments, and keeps the strings, which may hold a #.
    fields = _TEXT_OR_COMMENT.sub(r"\1", text)
    target = re.search(r"""\bgcn_arch_name\s*:\s*["'](gfx[0-9a-f]+)""", fields)
    memory = re.search(r"\bdevice_memory_size\s*:\s*([1-9][0-9]{0,18})\b", fields)
    name = re.search(r'\bdevice_description_str\s*:\s*"([^"\n]+)"', fields)
    if not target:
        raise BadInput(f"{path} describes no AMD GPU: it has no gcn_arch_name.", _FROM_A_DUMP)
    if not memory:
        raise BadInput(f"{path} has no device_memory_size, so the GPU's memory is unknown.", _FROM_A_DUMP)
    return Description(target=target[1], name=name[1] if name else target[1], memory=int(memory[1]), text=text)


def shipped_targets() -> list[str]:
    return sorted(path.stem for path in OFFLINE_FOLDER.glob("*.txtpb"))


def describe_targets(targets: list[str], gpu_spec: str) -> list[Description]:
    """Return a description for each target. The user's file takes the place of ours for its own target."""
    known = {target: read_description(OFFLINE_FOLDER / f"{target}.txtpb") for target in shipped_targets()}
    if gpu_spec:
        given = read_description(Path(gpu_spec))
        if given.target not in targets:
            message = f"{gpu_spec} describes {given.target}, and --gfx is {','.join(targets)}."
            raise BadInput(message, f"Add {given.target} to --gfx, or leave --gfx out.")
        known[given.target] = given
    if not targets:
        raise BadInput("The offline backend must be told which GPU to compile for.", "Name it, as in --gfx gfx942.")
    if missing := [target for target in targets if target not in known]:
        message = f"There is no description of {', '.join(missing)}. There are ones of {', '.join(known)}."
        raise BadInput(message, _FROM_A_DUMP)
    return [known[target] for target in targets]
