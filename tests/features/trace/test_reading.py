"""Reading profiles of both formats, and telling their steps and devices."""

import gzip
import json
from collections import Counter
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.profiles import Launch, as_json, as_xplane, fusion, write_profile
from workbench.base.errors import BadInput
from workbench.features.trace.reading import read_profile
from workbench.features.trace.report import brief_time, viewers

FORMS = ("a.xplane.pb", "a.trace.json.gz")
STEP = [
    fusion("loop_add_fusion", 2, "jit(step)/add"),
    fusion("input_reduce_fusion.1", 3, "jit(step)/reduce_sum"),
    *[Launch("Im3d2Col.kd", 1, "cudnn-conv.1", "jit(step)/conv")] * 2,
    *[fusion(f"loop_fusion.{number}", 5, "jit(step)/while/body/mul") for number in range(4)] * 6,
]
LAUNCHES = st.builds(
    lambda **fields: Launch(**fields),
    name=st.text(max_size=4),
    microseconds=st.integers(0, 10**9).map(lambda nanoseconds: nanoseconds / 1000),
    op=st.sampled_from(["", "dot.1", "fusion"]),
    plane=st.sampled_from(["/device:GPU:0", "/device:GPU:1"]),
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("profiles")


@settings(max_examples=20)
@given(st.lists(LAUNCHES, min_size=1, max_size=8))
def test_both_formats_give_every_launch_once(folder, launches):
    for form in FORMS:
        kernels = read_profile(write_profile(folder / form, launches)).kernels
        assert {(each.name, each.op): each.calls for each in kernels} == Counter(
            (each.name, each.op) for each in launches
        )
        seconds = [each.seconds for each in kernels]
        assert sum(seconds) == pytest.approx(sum(each.microseconds for each in launches) / 1e6)
        assert seconds == sorted(seconds, reverse=True)


@settings(max_examples=40)
@given(
    st.sampled_from([as_xplane(STEP[:3]), as_json(STEP[:3])]), st.integers(0, 900), st.binary(max_size=3), st.booleans()
)
def test_a_damaged_file_is_read_or_refused_in_words(folder, content, place, noise, is_cut):
    (folder / "damaged").write_bytes(content[:place] + noise + (b"" if is_cut else content[place + len(noise) :]))
    with suppress(BadInput):
        assert read_profile(folder / "damaged").steps >= 1


@pytest.mark.parametrize("form", FORMS)
def test_steps_and_devices_are_those_of_the_repeated_module(tmp_path, form):
    launches = [each._replace(plane=f"/device:GPU:{gpu}") for gpu in (1, 2) for each in STEP * 3]
    launches += [
        Launch("CopyDeviceToDevice", 9, line="Stream #8(MemcpyOther)"),
        fusion("loop_fusion", 2000, module="jit_init"),
        Launch("jit_step", 999, line="XLA Modules"),
        Launch("hipModuleLaunchKernel", 999, "loop_add_fusion", plane="/host:CPU", line="Host Threads/5"),
    ]
    file = write_profile(tmp_path / form, launches)
    profile = read_profile(file)
    assert (profile.platform, profile.module, profile.steps, profile.devices) == ("GPU", "jit_step", 3, 2)
    assert sum(each.seconds for each in profile.kernels) == pytest.approx((127 * 6 + 2009) / 1e6)
    assert profile.step_seconds == pytest.approx(127e-6)
    assert read_profile(file, module="init").step_seconds == pytest.approx(2000e-6)
    assert read_profile(file, module="step", steps=1).step_seconds == pytest.approx(381e-6)
    with pytest.raises(BadInput, match="Did you mean jit_step"):
        read_profile(file, module="jit_stop")


@pytest.mark.parametrize("form", FORMS)
def test_on_the_cpu_a_loop_leaves_out_its_body_and_handed_on_work_counts_to_its_end(tmp_path, form):
    def on_cpu(op, start, length, run, line="tf_XLAEigen/1"):
        return Launch(op, length, op, plane="/host:CPU", line=line, start=start + 1000 * run, run=run)

    launches = []
    for run in (1, 2):
        launches += [on_cpu("add", 10, 20, run), on_cpu("add", 40, 20, run), on_cpu("while.1", 0, 70, run)]
        launches += [on_cpu("dot", 100, 5, run), on_cpu("end: dot", 400, 1, run, "tf_XLAEigen/2")._replace(op="")]
    profile = read_profile(write_profile(tmp_path / form, launches))
    assert (profile.platform, profile.steps, profile.devices) == ("CPU", 2, 1)
    assert {each.op: round(each.step_seconds * 1e6) for each in profile.kernels} == {
        "dot": 300,
        "add": 40,
        "while.1": 30,
    }


def test_a_folder_gives_each_process_once_and_its_newest_capture(tmp_path):
    for name in ("a/plugins/profile/2026_01/h", "a/plugins/profile/2026_02/h", "b/plugins/profile/2026_02/h"):
        for suffix in (".xplane.pb", ".trace.json.gz"):
            write_profile(tmp_path / f"{name}{suffix}", STEP)
    profile = read_profile(tmp_path)
    assert (profile.devices, profile.steps, profile.step_seconds) == (2, 1, pytest.approx(127e-6))
    assert "2026_01" in profile.warnings[0]
    how = dict(viewers(profile))
    assert how["Perfetto"].endswith("a/plugins/profile/2026_02/h.trace.json.gz")
    assert how["XProf"].endswith(f"--logdir {tmp_path}/a")


def test_pytorchs_kernels_are_read_from_a_bare_list(tmp_path):
    events = [
        {"ph": "X", "cat": kind, "name": "gemm", "pid": 0, "tid": "7", "dur": "2.5"} for kind in ("kernel", "cpu_op")
    ]
    (tmp_path / "torch.json").write_text(json.dumps(events))
    assert [(each.name, each.seconds) for each in read_profile(tmp_path / "torch.json").kernels] == [
        ("gemm", pytest.approx(2.5e-6))
    ]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is empty"),
        (gzip.compress(b"\n"), "is empty"),
        (as_xplane(STEP)[:-9], "cut short"),
        (as_json(STEP)[:-90], "cut short"),
        (gzip.compress(as_json(STEP))[:-20], "cut short"),
        (b"HloModule jit_f\n", "not a profile"),
        (b'{"id": 3}', "not a profile"),
        (b"[1, 2]", "not a profile"),
        (b"\x08\x01", "not a profile"),
        (as_xplane([]), "ROCm profiler recorded nothing"),
        (b'{"traceEvents": []}', "has no GPU kernel"),
    ],
    ids=range(11),
)
def test_a_bad_file_gets_its_own_words(tmp_path, content, words):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(BadInput, match=words):
        read_profile(tmp_path / "file")


def test_times_have_three_digits():
    times = [0, 4.28e-6, 999.7e-6, 0.2959, 75.5]
    assert list(map(brief_time, times)) == ["0 ns", "4.28 µs", "1 ms", "296 ms", "75.50 s"]
