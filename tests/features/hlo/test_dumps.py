"""Listing, folding and comparing dumps, on small ones in XLA's own forms."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.profiles import Launch, write_profile
from workbench.features.hlo.comparing import compare_dumps
from workbench.features.hlo.diffing import diff_sets
from workbench.features.hlo.fingerprint import fingerprint
from workbench.features.hlo.folding import folded
from workbench.features.hlo.listing import grouped, list_dumps
from workbench.features.hlo.marking import as_text, marked_lines
from workbench.features.hlo.model import Group, Registers, SpillChange
from workbench.features.hlo.registers import kernels_in, spill_changes
from workbench.features.hlo.service import find_dumps
from workbench.features.trace.reading import read_profile
from workbench.features.trace.scopes import with_scopes

ALLOCATIONS = """\
allocation 0: size 400, parameter 0, shape |f32[100]| at ShapeIndex {{}}, maybe-live-out:
 value: <1 x @0> (size=400,offset=0): f32[100]{{0}}
allocation 1: size {temporaries}, preallocated-temp:
 value: <2 y @0> (size=8,offset=0): f32[2]{{0}}
allocation 2: size 9000, preallocated-temp:
 value: <3 z @0> (size=9000,offset=0): f32[2250]{{0:S(5)}}
"""


def program(*operations, first_number=1, name="jit_f"):
    """A chain of operations on one argument. An operation may have attributes after a comma."""
    lines, last = ["  %x = f32[100]{0} parameter(0)"], "%x"
    for number, operation in enumerate(operations, first_number):
        opcode, comma, attributes = operation.partition(",")
        lines.append(f"  %{opcode}.{number} = f32[100]{{0}} {opcode}({last}){comma}{attributes}")
        last = f"%{opcode}.{number}"
    lines[-1] = f"  ROOT {lines[-1].lstrip()}"
    return f"HloModule {name}\n\nENTRY %main (x: f32[100]) -> f32[100] {{\n" + "\n".join(lines) + "\n}\n"


def dump(folder, given, passes, temporaries=100, name="jit_f", prefix="module_0003"):
    """`passes` has the program after each pass. The last is also the optimised one."""
    files = {"before_optimizations": given}
    for number, (after, text) in enumerate(passes.items()):
        files[f"{number:04}.main.after_{after}.before_next"] = text
    files["gfx942_gpu_after_optimizations"] = [*files.values()][-1]
    files["gfx942_gpu_after_optimizations-buffer-assignment"] = ALLOCATIONS.format(temporaries=temporaries)
    files["gfx942_gpu_after_optimizations-memory-usage-report"] = "Total bytes used: 1"
    folder.mkdir(exist_ok=True)
    for stage, text in files.items():
        (folder / f"{prefix}.{name}.{stage}.txt").write_text(text)
    return folder


@pytest.mark.parametrize("prefix", ["module_0003", "1790000000123456.module_0003"])
def test_the_memory_report_leads_and_generated_code_is_in_the_order_of_its_numbers(tmp_path, prefix):
    dump(tmp_path, program("sine"), {"cse": program("sine")}, prefix=prefix)
    for part in (10, 2):
        (tmp_path / f"{prefix}.jit_f.ir-with-opt.{part}.ll").touch()
    (tmp_path / "module_0003.jit_f").mkdir()
    (tmp_path / "module_0003.jit_f/module.mlir").touch()
    (dumps,) = list_dumps(tmp_path).values()
    groups = {group: [each.stage for each in members] for group, members in grouped(dumps).items()}
    assert next(iter(groups)) == Group.MEMORY
    assert groups[Group.PROGRAM] == ["module.mlir", "before_optimizations", "after_optimizations"]
    assert groups[Group.CODE] == ["ir-with-opt.2.ll", "ir-with-opt.10.ll"]


def test_two_compilations_part_at_the_pass_after_which_they_never_meet_again(tmp_path):
    start, healed = program("sine", "negate", "negate"), program("sine")
    fused = program("fusion, kind=kLoop", "all-reduce-start", "all-reduce-done")
    a = dump(tmp_path / "a", start, {"algsimp": healed, "layout": healed, "fusion": fused})
    detour = {"expander": program("sine", "copy"), "dce": program("sine", first_number=40), "layout": healed}
    b = dump(tmp_path / "b", start, detour | {"fusion": program("sine", "all-reduce")}, temporaries=700)
    comparison = compare_dumps(a, b)
    assert comparison.first_pass == "fusion"
    assert (comparison.parting.only_a, comparison.parting.only_b) == (["algsimp"], ["expander", "dce"])
    (old,), (new,) = comparison.a, comparison.b
    assert (old.target, old.fusions, old.collectives, new.fusions, new.collectives) == ("gfx942", 1, 1, 0, 1)
    # The argument is also the output, and the host's memory does not count.
    assert (old.memory.total, new.memory.total) == (500, 1100)
    assert compare_dumps(a, a).parting is None


def test_programs_that_differ_from_the_start_blame_no_pass(tmp_path):
    a = dump(tmp_path / "a", program("sine"), {"cse": program("sine")})
    b = dump(tmp_path / "b", program("cosine"), {"cse": program("cosine")}, name="jit_g")
    comparison = compare_dumps(a, b)
    assert (comparison.first_pass, comparison.parting.were_alike, comparison.b[0].name) == (None, False, "jit_g")


def test_two_single_files_are_compared_whatever_their_names(home, tmp_path):
    for file, operation in (("old.hlo", "sine"), ("new.txt", "cosine")):
        (tmp_path / file).write_text(program(operation, "negate"))
    lines = diff_sets(*(find_dumps(home, str(tmp_path / file)) for file in ("old.hlo", "new.txt")))
    assert "+  %cosine = f32[100]{0} cosine(%x)" in lines


@given(st.lists(st.sampled_from(["sine", "negate", "copy"]), min_size=1, max_size=5), st.integers(2, 999))
def test_a_fingerprint_ignores_numbers_and_notices_any_other_operation(operations, first_number):
    own = fingerprint(program(*operations))
    assert fingerprint(program(*operations, first_number=first_number)) == own
    changed = list(operations)
    changed[first_number % len(changed)] = "tanh"
    assert fingerprint(program(*changed)) != own


def test_source_tables_and_default_fields_are_folded():
    config = '{"queue":"0","wait_on":[],"gemm":{"alpha":2,"epilogue":"DEFAULT"},"force":false}'
    text = program(f"custom-call, backend_config={config}", 'copy, backend_config={"queue":"0"}')
    text = text.replace("\n\n", '\n\nFileNames\n1 "a.py"\n\nStackFrames\n1 {file_location_id=1}\n\n')
    short = folded(text)
    assert "a.py" not in short
    assert 'custom-call(%x), backend_config={"gemm":{"alpha":2}}\n' in short
    assert "copy(%custom-call.1)\n" in short


def test_a_long_line_keeps_only_what_is_near_its_change():
    operands = ", ".join(f"%p{number}" for number in range(200))
    old, new = f"-  %t = tuple({operands})", f"+  %t = tuple({operands.replace('%p117,', '%other,')})"
    shown = [as_text(pieces) for pieces in marked_lines([old, new], 80)]
    assert "%p116, [-%p117-], %p118" in shown[0]
    assert "%p116, {+%other+}, %p118" in shown[1]
    assert max(map(len, shown)) < 100


@given(st.lists(st.from_regex(r"[-+ ][ab%(), ]{0,30}", fullmatch=True), max_size=6))
def test_marking_loses_no_text_of_a_short_line(diff):
    assert ["".join(piece.text for piece in pieces) for pieces in marked_lines(diff, 80)] == diff


def test_a_renumbered_kernel_is_no_change_and_one_that_begins_to_spill_is():
    def kernels(**spills):
        return [Registers(name, 128, 20, count, 0, 4 * count) for name, count in spills.items()]

    before = kernels(fusion_1=8, fusion_2=0, reduce=0, gone=3)
    after = kernels(fusion_5=0, fusion_6=8, reduce=40)
    assert spill_changes(before, after) == [SpillChange("reduce", 0, 40), SpillChange("gone", 3, None)]
    assert kernels_in(b"\x7fELF cut short") == []


def test_a_cpu_profile_gets_its_scopes_from_the_dumps_unless_two_compilations_disagree(tmp_path):
    def named(second):
        return program('sine, metadata={op_name="jit(f)/sin"}', f'negate, metadata={{op_name="jit(f)/{second}"}}')

    dump(tmp_path / "hlo", named("neg"), {})
    dump(tmp_path / "hlo", named("other"), {}, prefix="module_0004")
    launches = [Launch(op, 5, op, module="jit_f") for op in ("sine.1", "negate.2")]
    profile = with_scopes(read_profile(write_profile(tmp_path / "a.xplane.pb", launches)), tmp_path / "hlo")
    assert {kernel.op: kernel.scope for kernel in profile.kernels} == {"sine.1": "jit(f)/sin", "negate.2": ""}
