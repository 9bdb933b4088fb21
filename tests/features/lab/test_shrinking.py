"""The shrinker on generated modules, with a planted fault in place of a compiler."""

import json
import random
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.hlo import has_fault, module_with_fault
from workbench.features.lab.hlo import shapes
from workbench.features.lab.hlo.graph import parse_module
from workbench.features.lab.hlo.nan_probe import Probe
from workbench.features.lab.hlo.resizing import Groups
from workbench.features.lab.hlo.rewriting import anonymous, for_interpreter
from workbench.features.lab.hlo.tidying import tidy
from workbench.features.lab.searching import Search
from workbench.features.lab.shrinking import shrink_instructions, shrink_shapes

NESTINGS = [[], ["call"], ["loop"], ["branch"], ["loop", "call"], ["loop", "loop"], ["call", "branch", "loop"]]
# XLA parses each text, and MLIR then checks every shape.
VERIFY = """
import json, sys
from jax._src.interpreters.mlir import make_ir_context
from jaxlib import _hlo, _jax
from jaxlib.mlir import ir
with make_ir_context():
    for text in json.load(sys.stdin):
        try:
            code = _jax.mlir.hlo_to_stablehlo(_hlo.hlo_module_from_text(text).as_serialized_hlo_module_proto())
            ir.Module.parse(code).operation.verify()
        except Exception as error:
            sys.exit(f"{error}\\n{text}")
"""


def shrunk(module, keeps, width=1):
    """Return the smallest module, and the text of each candidate."""
    texts = []

    def judge(candidates):
        texts.extend(map(str, candidates))
        return [keeps(parse_module(str(candidate))) for candidate in candidates]

    search = Search(tidy(module.copy()), judge, lambda _module: width)
    shrink_instructions(search)
    shrink_shapes(search)
    return search.best, texts


def in_a_loop(module):
    return has_fault(module, needs_loop=True)


def largest_array(module):
    return max(shapes.element_count(each.shape) for _, each in module.instructions() if shapes.is_array(each.shape))


@pytest.mark.parametrize("nesting", NESTINGS, ids="-".join)
def test_a_fault_is_cut_out_of_whatever_it_lies_in(nesting):
    for seed in range(6):
        smallest, texts = shrunk(module_with_fault(seed, nesting), has_fault, width=1 + seed % 3)
        assert [each.opcode for _, each in smallest.instructions()] == ["parameter", "cosine", "sine"], seed
        assert largest_array(smallest) == 4
        assert len(set(texts)) <= 80


@pytest.mark.parametrize("nesting", [["loop"], ["call", "loop"], ["loop", "loop"], ["loop", "call"]], ids="-".join)
def test_a_loop_that_the_fault_needs_stays_and_its_body_shrinks(nesting):
    for seed in range(4):
        module = module_with_fault(seed, nesting)
        keeps = in_a_loop if nesting[-1] == "loop" else lambda each: has_fault(each) and " while(" in str(each)
        smallest, _ = shrunk(module, keeps)
        assert keeps(smallest)
        assert len(smallest) <= 22, f"{seed}\n{smallest}"


def test_shapes_shrink_only_as_far_as_the_fault_allows():
    def needs_columns(module):
        sines = [each for _, each in module.instructions() if each.opcode == "sine"]
        return has_fault(module) and shapes.sizes(sines[0].shape)[1] > 5

    smallest, _ = shrunk(module_with_fault(1, ["loop"]), needs_columns)
    assert shapes.sizes(smallest.entry[smallest.entry.root].shape) == [2, 8]


def test_xla_takes_every_candidate(jax_python):
    texts = []
    for seed in range(14):
        nesting = NESTINGS[seed % len(NESTINGS)]
        module = tidy(module_with_fault(seed, nesting))
        texts += shrunk(module, in_a_loop if nesting[-1:] == ["loop"] else has_fault)[1]
        # A fault that any edit may lose leaves calls and branches shut, and has them edited inside.
        dice = random.Random(seed)
        texts += shrunk(module, lambda each, dice=dice: has_fault(each) and dice.random() < 0.15)[1][:60]
        groups = Groups(module)
        texts += [
            str(new) for axis in groups.shortest_axes() for size in (2, 4, 8) if (new := groups.resized(axis, size))
        ]
        texts += map(str, [Probe(module).module, for_interpreter(module), anonymous(module, keeps_inputs=True)])
    assert len(set(texts)) > 700
    done = subprocess.run(
        [jax_python, "-c", VERIFY], input=json.dumps(sorted(set(texts))), text=True, capture_output=True
    )
    assert done.returncode == 0, done.stderr[-6000:]


@given(st.integers(1, 200), st.integers(0, 220), st.integers(1, 9))
def test_halving_finds_the_least_number(count, least, width):
    search = Search(None, lambda numbers: [number >= least for number in numbers], lambda _best: width)
    search.take_least(count, lambda number: number)
    assert search.best == (least if least < count else None)


@given(st.sets(st.integers(0, 15), max_size=4), st.integers(1, 4))
def test_chunks_leave_just_what_is_needed(needed, width):
    search = Search(set(range(16)), lambda sets: [needed <= each for each in sets], lambda _best: width)
    search.take_in_chunks(range(16), lambda chunk: search.best - set(chunk))
    assert search.best == needed
