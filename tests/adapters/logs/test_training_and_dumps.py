import math

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from workbench.base.measure.training import read_steps, summarise
from workbench.base.reports.charts import chart
from workbench.features.command.training_lines import parse_step
from workbench.features.hlo.diffing import diff_texts
from workbench.features.hlo.listing import list_dumps


def line(step, seconds, loss):
    return f"x] completed step: {step}, seconds: {seconds:.3f}, TFLOP/s/device: 2.000, loss: {loss:.3f}, lm_loss: 0.5"


@given(st.integers(0, 10**6), st.floats(0, 1e5), st.floats(-1e9, 1e9) | st.sampled_from([math.nan, math.inf]))
def test_a_step_is_read_back(step, seconds, loss):
    found = parse_step(line(step, seconds, loss))
    assert found.step == step
    assert found.seconds == round(seconds, 3)
    assert found.tflops == 2
    assert (found.is_nan, found.loss) == ((False, round(loss, 3)) if math.isfinite(loss) else (True, None))


@given(st.text())
def test_other_lines_are_no_steps(text):
    assert parse_step(f"completed profiler activation/deactivation step: 3, loss: 1 {text.replace(',', '')}") is None


def test_the_warm_up_is_left_out_of_the_times():
    steps = [parse_step(line(step, seconds, 1)) for step, seconds in enumerate([60, 0.4, 0.01, 1, 2, 3, 4, 5])]
    assert summarise(steps).median_seconds == 3
    assert summarise(steps).quartiles == (2, 4)
    assert summarise(steps[:1]).median_seconds is None


def test_sixteen_ranks_of_twenty_steps_read_as_twenty(tmp_path):
    alone = [parse_step(line(step, 60 if step == 0 else step, 1)) for step in range(20)]
    # Each rank is one step behind the one before.
    printed = [alone[turn - rank] for turn in range(36) for rank in range(16) if 0 <= turn - rank < 20]
    assert len(printed) == 320
    assert summarise(printed) == summarise(alone)
    assert summarise(printed).steps == 20
    (tmp_path / "steps").write_bytes(msgspec.json.Encoder().encode_lines(printed))
    assert read_steps(tmp_path / "steps") == alone


def test_a_nan_on_one_rank_alone_is_seen():
    training = summarise([parse_step(line(0, 1, loss)) for loss in (1, math.nan, 1)])
    assert (training.steps, training.nan_step) == (1, 0)


@given(st.lists(st.floats(-1e30, 1e30), max_size=300), st.integers(12, 90), st.integers(3, 12))
def test_a_chart_fills_its_box_exactly(values, width, height):
    lines = chart("title", list(enumerate(values)), width, height)
    assert len(lines) == height
    assert set(map(len, lines)) == {width}


def test_a_rising_curve_goes_from_the_bottom_left_to_the_top_right():
    _, top, bottom, _ = chart("", [(0, 1), (1, 9)], 15, 4)
    assert top[:11].split() == ["9┤"]
    assert bottom[11:].split() == []
    assert bottom[:8].strip() == "1┤"


def program(numbers, operands=(0, 1), line_number=1):
    a, b, c = numbers
    names = [f"%x.{a}", f"%x.{b}"]
    return (
        f"HloModule jit_f\n\nFileLocations\n1 {{line={line_number}}}\n\nENTRY %main.{c} {{\n"
        f"  {names[0]} = f32[3] parameter(0)\n  {names[1]} = f32[3] parameter(1)\n"
        f"  ROOT %sub.{c} = f32[3] subtract({names[operands[0]]}, {names[operands[1]]}), "
        f'metadata={{op_name="a{{}}" id={c}}}\n}}'
    )


@given(*[st.lists(st.integers(0, 9999), min_size=3, max_size=3, unique=True)] * 2)
def test_a_diff_ignores_numbering_but_not_wiring_or_constants(one, other):
    labels = ("a", "b")
    assert diff_texts(program(one), program(other, line_number=2), labels) == []
    assert diff_texts(program(one), program(other, (1, 0)), labels)
    assert diff_texts("%c.1 = f32[] constant(0.5)", "%c.1 = f32[] constant(0.25)", labels)


def test_a_diff_of_repeated_layers_has_only_the_changed_lines():
    layers = ["%dot = f32[8] dot(%x, %w)", "%add = f32[8] add(%dot, %b)", "%tanh = f32[8] tanh(%add)"] * 100
    before = "\n".join(["%first = f32[] constant(1)", *layers, "%last = f32[] constant(1)"])
    after = before.replace("constant(1)", "constant(2)")
    lines = diff_texts(before, after, ("a", "b"))
    assert lines[:3] == ["--- a", "+++ b", "@@ -1,4 +1,4 @@"]
    assert [line for line in lines[2:] if line.startswith("+")] == [
        "+%first = f32[] constant(2)",
        "+%last = f32[] constant(2)",
    ]


def test_a_diff_ignores_the_users_git_settings(monkeypatch, tmp_path):
    (tmp_path / "gitconfig").write_text("[color]\nui = always\n[diff]\nexternal = false\ncontext = 0\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_DIFF_OPTS", "-u0")
    assert diff_texts("same\nold", "same\nnew", ("a", "b"))[2:] == ["@@ -1,2 +1,2 @@", " same", "-old", "+new"]


def test_dumps_from_any_gpu_have_the_same_names(tmp_path):
    stages = [
        "gfx942_gpu_after_optimizations.txt",
        "0010.simplify.after_dce.before_cse.txt",
        "before_optimizations.txt",
        "x.hsaco",
    ]
    for name in [f"module_{number}.jit_f.{stage}" for number in ("0009", "0012") for stage in stages]:
        (tmp_path / name).touch()
    found = list_dumps(tmp_path)
    assert list(found) == ["jit_f", "jit_f#2"]
    assert [dump.stage for dump in found["jit_f"]] == [
        "before_optimizations",
        "0010.simplify.after_dce.before_cse",
        "after_optimizations",
    ]
