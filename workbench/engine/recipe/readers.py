"""Ways to check and tidy one typed word, for keys to choose from."""

import os
import re
from pathlib import Path

from workbench.adapters.sources.spec import parse_source
from workbench.adapters.upstream.gfx import target_of_card
from workbench.base.errors import BadInput
from workbench.base.typed_files import expand_path, is_path, is_url, pattern_problem


def lower_case(_key: str, text: str, _base: Path) -> str:
    return text.lower()


def gfx(_key: str, text: str, _base: Path) -> str:
    """Read a target, a family or a card's name, or several of them joined by +."""
    return "+".join(target_of_card(name).lower() for name in text.split("+"))


def path(_key: str, text: str, base: Path) -> str:
    return expand_path(text, base)


def path_or_url(_key: str, text: str, base: Path) -> str:
    return text if is_url(text) or text.startswith("pip:") else expand_path(text, base)


def program(_key: str, text: str, base: Path) -> str:
    """Read a program's path, or a name or version to look for."""
    return expand_path(text, base) if "/" in text or is_path(text) else text


def source(_key: str, text: str, base: Path) -> str:
    if not is_path(text):
        return text
    # A folder's own name may hold an @.
    whole = expand_path(text, base)
    spec = parse_source(whole if os.path.isdir(whole) else text)
    return str(spec._replace(repo=expand_path(spec.repo, base)))


def patch(key: str, text: str, base: Path) -> str:
    side, file = _split_side(key, text, "FILE")
    return f"{side}:{expand_path(file, base)}"


def commit_to_apply(key: str, text: str, base: Path) -> str:
    side, commit = _split_side(key, text, "COMMIT")
    if is_path(commit):
        spec = parse_source(commit)
        commit = str(spec._replace(repo=expand_path(spec.repo, base)))
    return f"{side}:{commit}"


def _split_side(key: str, text: str, example: str) -> tuple[str, str]:
    side, _, change = text.partition(":")
    if side.lower() not in ("jax", "xla") or not change.strip():
        raise BadInput(f"{key} '{text}' does not say where it applies.", f"Write it as xla:{example}, or jax:.")
    return side.lower(), change.strip()


def name(key: str, text: str, _base: Path) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,79}", text, re.ASCII):
        raise BadInput(f"{key} can't be '{text}'.", "Use letters, digits, dots and dashes.")
    return text


def regex(key: str, text: str, _base: Path) -> str:
    if problem := pattern_problem(text):
        raise BadInput(f"{key} '{text}' is no regular expression: {problem}.", "'.*' matches anything.")
    return text


def image(_key: str, text: str, _base: Path) -> str:
    if not re.fullmatch(r"\w[\w.:/@-]*", text):
        raise BadInput(f"'{text}' is no image's name.", "Write it like rocm/dev-ubuntu-24.04:7.2, or 'manylinux'.")
    return text


def variable(key: str, text: str, _base: Path) -> str:
    if not re.match(r"[A-Za-z_]\w*=", text):
        raise BadInput(f"{key} '{text}' sets no variable.", "Write it as NAME=VALUE.")
    return text


def topology(key: str, text: str, _base: Path) -> str:
    found = re.fullmatch(r"([1-9][0-9]{0,3}) *[x×] *([1-9][0-9]?)", text.lower())
    if not found:
        raise BadInput(f"{key} can't be '{text}'.", "Write it as HOSTSxGPUS, like 1x8: up to 9999 hosts of 99.")
    return f"{found[1]}x{found[2]}"


def log_level(key: str, text: str, _base: Path) -> str:
    found = re.fullmatch(r"([\w*?-]+?)(?:\.cc)?(?:=(\d{1,2}))?", text.rpartition("/")[2])
    if not found:
        raise BadInput(f"{key} can't be '{text}'.", "Write it like hlo_pass_pipeline=2, or all=1.")
    return f"{found[1]}={found[2] or 1}"


def xla_flag(key: str, text: str, _base: Path) -> str:
    if not (found := re.fullmatch(r"-{0,2}(xla_\w+)(?:=(['\"]?)([^'\n]*)\2)?", text)):
        raise BadInput(f"{key} can't be '{text}'.", "Write it like --xla-flag=--xla_gpu_autotune_level=0.")
    return f"--{found[1]}" if found[3] is None else f"--{found[1]}={found[3]}"
