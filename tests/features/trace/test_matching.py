"""Holding two profiles against each other."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from workbench.base.reports.markdown import render_markdown
from workbench.features.trace.matching import compare_profiles
from workbench.features.trace.model import Kernel, Profile
from workbench.features.trace.report import profile_report


def profile(*rows, steps=1, devices=1, module="jit_f", once=()):
    """A row is an operation, its scope, its seconds in one step, and perhaps its kernel."""
    shares = steps * devices
    kernels = [
        Kernel(
            name[0] if name else op, op, module, f"jit({module[4:]})/{scope}" * bool(scope), shares, time * shares, time
        )
        for op, scope, time, *name in rows
    ]
    kernels += [Kernel(op, op, "jit_init", "", 1, 9, 9 / shares, is_in_steps=False) for op in once]
    return Profile("GPU", module, devices, steps, kernels, ["host.xplane.pb"], [])


def changes(a, b):
    return [(each.op, each.other_op, each.change) for each in compare_profiles(a, b).kernels]


def test_steps_and_devices_are_divided_out():
    a = profile(("dot", "dot", 3), steps=5, once=["iota"])
    comparison = compare_profiles(a, profile(("dot", "dot", 4), steps=2, devices=8, once=["iota"]))
    (dot,) = comparison.kernels
    assert (dot.calls, dot.other_calls, dot.seconds, dot.other_seconds, dot.change) == (5, 16, 15, 20, 1)
    assert "leaves out 1 kernel" in comparison.warnings[0]
    assert len(compare_profiles(a, a, steps_only=False).kernels) == 2


@pytest.mark.parametrize(("steps_only", "words"), [(True, "Left out"), (False, "not in the first line's total")])
def test_a_report_says_what_its_total_leaves_out(steps_only, words):
    report = render_markdown(profile_report(profile(("dot", "dot", 3), once=["iota"]), None, steps_only=steps_only))
    assert "Kernels take 3.00 s" in report
    assert f"{words}: 1 kernel outside the steps, 9.00 s in all" in report


def test_a_scope_wins_over_a_number_that_moved():
    a = profile(("fusion.1", "mul", 1), ("fusion.2", "exp", 7))
    b = profile(("fusion.1", "exp", 7), ("fusion.2", "mul", 3), module="jit_g")
    assert changes(a, b) == [("fusion.1", "fusion.2", 2), ("fusion.2", "fusion.1", 0)]


def test_an_operation_is_found_with_another_kernel_kind_or_scope():
    a = profile(
        ("conv.1.0", "jit(main)/conv", 1, "Im2Col"),
        ("conv.1.0", "jit(main)/conv", 2, "Cijk_MT64"),
        ("gemm_fusion_dot", "dot_general", 5),
        ("all-reduce.3", "old/psum", 1),
        ("sort", "sort", 4),
    )
    b = profile(
        ("conv.1", "conv", 1, "Im2Col"),
        ("conv.1", "conv", 3, "Cijk_MT256"),
        ("custom-call.1", "dot_general", 2),
        ("all-reduce", "new/psum", 3),
        ("copy", "", 6),
    )
    assert changes(a, b) == [
        ("copy", "copy", 6),
        ("sort", "sort", -4),
        ("gemm_fusion_dot", "custom-call.1", -3),
        ("all-reduce.3", "all-reduce", 2),
        ("conv.1.0", "conv.1", 1),
        ("conv.1.0", "conv.1", 0),
    ]


def test_alike_kernels_are_taken_together_once_their_numbers_shift():
    a = profile(("dot.1", "", 9), ("dot.2", "", 1))
    assert changes(a, profile(("dot.1", "", 9), ("dot.2", "", 2))) == [("dot.2", "dot.2", 1), ("dot.1", "dot.1", 0)]
    assert changes(a, profile(("dot.2", "", 9), ("dot.3", "", 1))) == [("dot.1 and 1 more", "dot.2 and 1 more", 0)]


ROWS = st.lists(
    st.tuples(
        st.sampled_from(["dot", "dot.1", "dot.2", "add.1", ""]), st.sampled_from(["", "a", "b"]), st.integers(1, 9)
    ),
    unique_by=lambda row: row[:2],
    max_size=6,
)


@settings(max_examples=30)
@given(ROWS, ROWS)
def test_no_time_is_lost_or_counted_twice(old, new):
    rows = compare_profiles(profile(*old), profile(*new, devices=2)).kernels
    assert sum(each.seconds for each in rows) == sum(row[2] for row in old)
    assert sum(each.other_seconds for each in rows) == pytest.approx(sum(row[2] for row in new))
    assert not any(change for _, _, change in changes(profile(*old), profile(*reversed(old))))
