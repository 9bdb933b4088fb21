"""The search for the largest batch, the reading of a compiled step, and what is said about its memory."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.fits import fit_of, trial
from workbench.adapters.offline.compiled import Memory
from workbench.features.maxtext.fit import contents, report, wording
from workbench.features.maxtext.fit.model import Buffer, Collectives
from workbench.features.maxtext.fit.refusal import refusal_error
from workbench.features.maxtext.fit.search import next_batch

LIMIT = 144_000


def search(temporaries_of, first, state=11_000):
    """Return the largest batch that fits, and those that were compiled."""
    tried, batch = {}, first
    while batch is not None:
        assert batch >= 1 and batch not in tried
        tried[batch] = Memory(state, state, state, temporaries_of(batch), state + temporaries_of(batch), LIMIT)
        batch = next_batch(tried)
    return max((batch for batch, memory in tried.items() if memory.total <= LIMIT), default=0), list(tried)


@given(st.integers(0, 20_000), st.integers(3_000, 200_000), st.integers(1, 64))
def test_memory_on_a_line_takes_five_compilations_at_most(fixed, per_example, first):
    largest, tried = search(lambda batch: fixed + per_example * batch, first)
    assert largest == (LIMIT - 11_000 - fixed) // per_example
    assert largest + 1 in tried
    assert len(tried) <= 5


@given(st.integers(0, 300), st.integers(1, 64), st.integers(0, 133_000))
def test_the_edge_is_found_even_where_xla_squeezes_each_batch_under_the_limit(edge, first, squeezed):
    largest, tried = search(lambda batch: squeezed if batch <= edge else 134_000 + batch, first)
    assert largest == edge
    assert edge + 1 in tried
    assert len(tried) <= 40


ASSIGNMENT = """BufferAssignment:
allocation 0: size 8192, parameter 0, shape |f32[2048]| at ShapeIndex {}, maybe-live-out:
 value: <1 update.1{0} @0> (size=8192,offset=0): f32[2048]{0}
 value: <2 param.1 @0> (size=8192,offset=0): f32[2048]{0}
allocation 1: size 32800, preallocated-temp:
 value: <3 small @0> (size=4096,offset=2048): f32[1024]{0}
 value: <4 dot.1{0} @0> (size=16384,offset=0): bf16[64,128]{1,0}
 value: <5 dot.2 (phi) @0> (size=16384,offset=16384): bf16[64,128]{0,1}
 value: <6 counter @0> (size=4,offset=32768): s32[]
"""
MODULE = r"""
FileNames
1 "/maxtext/layers/linears.py"
FileLocations
1 {file_name_id=1 line=95}
StackFrames
1 {file_location_id=1 parent_frame_id=1}

  %param.1 = f32[2048]{0} parameter(0), metadata={op_name="state.params[\'mlp\'][\'kernel\']"}
  %update.1 = (f32[2048]{0}, f32[]) fusion(%param.1), metadata={op_name="jit(step)/add"}
  %dot.1 = bf16[64,128] dot(), metadata={op_name="jit(step)/transpose(jvp(M))/while/mlp/dot_general" stack_frame_id=1}
  %dot.2 = bf16[64,128] fusion(), metadata={op_name="transpose(jvp(M))/mlp/(dot_general:add)" stack_frame_id=1}
  %start = ((bf16[8]{0}, f8e4m3fn[2]{0}), (bf16[64]{0}, f8e4m3fn[16]{0})) all-gather-start(%a, %b)
  %done = (bf16[64]{0}, f8e4m3fn[16]{0}) all-gather-done(%start)
  %gather = pred[4,4]{1,0} all-gather(%c)
  ROOT %sum = f32[] all-reduce(%d), to_apply=%add
"""


def test_no_byte_is_listed_twice_and_each_buffer_has_its_most_telling_name():
    assert contents.largest_buffers(ASSIGNMENT, MODULE) == [
        Buffer(32768, "bf16[64,128]", "backward mlp/dot_general, linears.py:95", count=2),
        Buffer(8192, "f32[2048]", "argument mlp.kernel"),
    ]


def test_an_asynchronous_collective_counts_once_and_by_its_result():
    assert contents.collectives(MODULE) == [Collectives("all-gather", 2, 160, 144), Collectives("all-reduce", 1, 4, 4)]


@pytest.mark.parametrize(
    ("found", "advice"),
    [
        (trial(4, 140), "XLA_PYTHON_CLIENT_MEM_FRACTION=0.79 would hold it, and leave 40.3 GiB"),
        (trial(4, 180), "the whole card has 192.0 GiB. Try --largest-batch"),
        (trial(1, 300), "Try a shorter max_target_length"),
        (trial(4, 50, state=150), "alone take 150.0 GiB"),
    ],
)
def test_the_remedy_is_one_that_can_work(found, advice):
    fit = fit_of(found)
    assert wording.verdict(fit, fit.cards[0]).startswith("It does not fit")
    assert advice in wording.remedy(fit, fit.cards[0])


@given(st.integers(0, 900), st.integers(1, 400), st.integers(20, 200))
def test_the_bar_fills_its_width_and_shows_an_excess_only_where_there_is_one(temporaries, state, width):
    (found,) = fit_of(trial(1, temporaries, state)).cards
    parts = report.parts_of_the_card(found)
    cells = report.cells_of(parts, width)
    assert sum(cells) == width and min(cells) >= 1
    assert any(part.role == "error" for part in parts) == (temporaries + state > 144)


@pytest.mark.parametrize(
    ("exception", "said", "fix"),
    [
        ("ValueError: 'stpes' not in 'emb_dim', 'steps'.", "none named 'stpes'", "Did you mean steps?"),
        (
            "ValidationError: 1 validation error\nmodel_name\n  Input should be 'default', 'gemma-2b' or 'qwen3-4b' "
            "[type=literal_error, input_value='qwen3-4B', input_type=str]",
            "model_name can't be 'qwen3-4B'",
            "Did you mean qwen3-4b?",
        ),
        ("KeyError: 'hardware'", "They lack 'hardware'", "base_config: base.yml"),
        ("AssertionError: 8 devices, but a parallelism of 3", "a parallelism of 3", "--topology, which is 1x8"),
    ],
)
def test_a_refusal_of_maxtexts_names_the_setting_and_not_all_the_others(exception, said, fix):
    error = refusal_error(exception, "1x8")
    assert said in error.message
    assert fix in error.fix
