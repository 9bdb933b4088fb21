"""What a checkout or a release of MaxText says of itself: where its trainer is, and what it needs."""

import re
from dataclasses import dataclass
from itertools import product

from packaging.metadata import parse_email
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from workbench.adapters.upstream.bzlmod import Read

# These keep it away from Google Cloud.
VARIABLES = {"DECOUPLE_GCLOUD": "TRUE", "NO_GCE_CHECK": "true", "HF_HUB_DISABLE_TELEMETRY": "1"}
UNSET = ["UPLOAD_DATA_TO_TENSORBOARD"]

_ENTRY_POINTS = ("maxtext/trainers/pre_train/train.py", "MaxText/train.py")
_CONFIGS = ("maxtext/configs/base.yml", "MaxText/configs/base.yml")
_LISTS = "dependencies/requirements/generated_requirements"
# The first has none of Google Cloud's libraries.
_REQUIREMENT_FILES = (f"{_LISTS}/decoupled-requirements.txt", f"{_LISTS}/tpu-requirements.txt", "requirements.txt")
# The four wheels' own places, other accelerators, and tools for working on MaxText itself.
_LEFT_OUT = re.compile(r"jax|jaxlib|jax-(cuda|rocm).*|libtpu.*|nvidia-cu.*|py(lint|type|ink|test.*)|black|pre-commit")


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
