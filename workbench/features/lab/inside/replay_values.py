"""A module's inputs, which are seeded, and holding its outputs against those of a reference."""

from __future__ import annotations

import re
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

# An element may be off by this many times what a nudge of the inputs moves it.
_SPREADS_ALLOWED = 4
_NUMPY_NAMES = {"i1": "bool", "pred": "bool", "complex<f32>": "c64", "complex<f64>": "c128"}
_PREFIXES = {"f": "float", "bf": "bfloat", "i": "int", "s": "int", "ui": "uint", "u": "uint", "c": "complex"}


class Array(NamedTuple):
    shape: tuple[int, ...]
    dtype: Any


def element_type(name: str) -> Any:
    """Return NumPy's type for one that HLO or StableHLO names, such as bf16, s32 or f8E4M3FN."""
    name = _NUMPY_NAMES.get(name, name).lower()
    if found := re.fullmatch(r"([a-z]+?)(\d+)(e\d\w+)?", name):
        name = _PREFIXES[found[1]] + found[2] + (f"_{found[3]}" if found[3] else "")
    return np.dtype(getattr(ml_dtypes, name, name))


def _is_whole(dtype: Any) -> bool:
    return "int" in dtype.name or dtype.name == "bool"


def make_inputs(arrays: Sequence[Array], case: dict[str, Any], nudge: float = 0.0) -> list[Any]:
    """Return standard normal floats and integers from 0 to 3. `nudge` moves each float by that share, up or down.

    Each input is seeded by its name, so it stays the same when others are removed.
    """
    described = case["inputs"]
    if len(described) != len(arrays):
        described = [(f"arg{index}", "") for index in range(len(arrays))]
    values = []
    for (name, kind), array in zip(described, arrays, strict=True):
        # A reference may compute in a wider type, and must still get the same numbers.
        value = _random_value(name, case["seed"], array.shape, element_type(kind) if kind else array.dtype, nudge)
        values.append(value.astype(array.dtype))
    return values


def _random_value(name: str, seed: int, shape: tuple[int, ...], dtype: Any, nudge: float) -> Any:
    number = int(found[1]) if (found := re.fullmatch(r"seeded_(\d+)", name)) else zlib.crc32(name.encode())
    random = np.random.default_rng([seed, number])
    if _is_whole(dtype):
        return np.asarray(random.integers(0, 2 if dtype.name == "bool" else 4, shape)).astype(dtype)
    value = np.asarray(random.standard_normal(shape))
    if dtype.kind == "c":
        value = value + 1j * random.standard_normal(shape)
    if nudge:
        value = value * (1 + nudge * random.choice([-1, 1], shape))
    return np.asarray(value).astype(dtype)


def portable(value: Any) -> Any:
    """Return the array in a type that NumPy can store and compute with."""
    if value.dtype.isbuiltin == 1:
        return value
    return value.astype(np.int8 if _is_whole(value.dtype) else np.float32)


def save_outputs(path: str, outputs: Sequence[Any]) -> None:
    np.savez(path, *map(portable, outputs))


def load_outputs(path: str) -> list[Any]:
    with np.load(path) as stored:
        return [stored[f"arr_{index}"] for index in range(len(stored.files))]


def holds_nan(outputs: Sequence[Any]) -> bool:
    return any(not _is_whole(value.dtype) and np.isnan(portable(value)).any() for value in outputs)


def first_difference(
    got: Sequence[Any], expected: Sequence[Any], tolerance: float, nudged: Sequence[Sequence[Any]] = ()
) -> dict[str, Any] | None:
    """Return where the outputs differ by more than rounding explains, or None.

    `nudged` holds the reference's outputs for slightly different inputs. They show which elements are so sensitive,
    as an argmax is near a tie, that two right answers may differ.
    """
    if [value.shape for value in got] != [value.shape for value in expected]:
        raise ValueError("The reference's outputs have other shapes.")
    for index, (ours, theirs) in enumerate(zip(got, expected, strict=True)):
        ours, theirs = portable(ours), portable(theirs)
        others = [portable(outputs[index]) for outputs in nudged]
        with np.errstate(all="ignore"):
            if _is_whole(theirs.dtype):
                wrong = _wrong_integers(ours, theirs, others)
            else:
                wrong = _wrong_floats(ours, theirs, others, tolerance)
        if wrong.any():
            place = tuple(int(axis) for axis in np.argwhere(wrong)[0])
            return {
                "output": index,
                "index": list(place),
                "got": str(ours[place]),
                "expected": str(theirs[place]),
                "wrong": int(wrong.sum()),
                "elements": int(wrong.size),
            }
    return None


def _wrong_integers(got: Any, expected: Any, nudged: list[Any]) -> Any:
    unsteady = np.zeros(expected.shape, bool)
    for other in nudged:
        unsteady |= other != expected
    wrong = (got != expected) & ~unsteady
    # Where a nudge flips some elements, rounding may flip as many others.
    return np.asarray(wrong & (wrong.sum() > unsteady.sum()))


def _wrong_floats(got: Any, expected: Any, nudged: list[Any], tolerance: float) -> Any:
    wide = np.result_type(expected.dtype, np.float32)
    got, expected = got.astype(wide), expected.astype(wide)
    sizes = np.abs(expected[np.isfinite(expected) & (expected != 0)])
    # An element near zero is a difference of larger numbers, and has their error.
    usual_size = np.median(sizes) if sizes.size else tolerance
    allowed = tolerance * (np.abs(expected) + usual_size)
    spread = np.zeros(expected.shape)
    for other in nudged:
        moved = np.nan_to_num(np.abs(other - expected), nan=0, posinf=0)
        spread = np.maximum(spread, np.where(np.isfinite(other) == np.isfinite(expected), moved, np.inf))
    steady = spread[np.isfinite(spread)]
    allowed = allowed + _SPREADS_ALLOWED * (spread + (steady.mean() if steady.size else 0))
    is_same = (got == expected) | (np.isnan(got) & np.isnan(expected))
    is_close = np.isfinite(expected) & (np.abs(got - expected) <= allowed)
    return np.asarray(~(is_same | is_close | np.isinf(spread)))
