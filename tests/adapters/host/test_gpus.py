import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.stand_ins import agent, listing, touch
from workbench.adapters.host.detect import detect_gpus, from_saved_output
from workbench.adapters.host.kfd import NODES, raw_topology, read_topology
from workbench.adapters.host.masks import HIP, masks_conflict
from workbench.adapters.host.rocm import find_rocm
from workbench.adapters.upstream.gfx import KIND


def test_only_gpus_count_and_each_architecture_is_kept():
    found = from_saved_output(
        listing(agent("gfx90a"), agent("aie2p", "DSP"), agent("gfx908", marketing=""), agent("gfx90a"))
    )
    assert [(gpu.index, gpu.target) for gpu in found.gpus] == [(0, "gfx90a"), (1, "gfx908"), (2, "gfx90a")]
    assert found.targets == ["gfx908", "gfx90a"]
    assert found.gpus[1].name == ""
    assert found.problem is None


@pytest.mark.parametrize(
    ("agents", "integrated", "targets"),
    [
        ([agent("gfx1036", units=2), agent("gfx908")], [True, False], ["gfx908"]),
        ([agent("gfx1030", units=2), agent("gfx1100", units=96)], [True, False], ["gfx1100"]),
        ([agent("gfx1151", units=40, apu=True)], [True], ["gfx1151"]),
        ([agent("gfx942", apu=True)], [False], ["gfx942"]),
        ([agent("gfx942", units=38, uuid="GPU-1")] * 8, [False] * 8, ["gfx942"]),
    ],
)
def test_an_integrated_gpu_is_left_out_only_beside_a_discrete_one(agents, integrated, targets):
    found = from_saved_output(listing(*agents))
    assert [gpu.integrated for gpu in found.gpus] == integrated
    assert found.targets == targets


@pytest.mark.parametrize(
    ("text", "problem", "fix"),
    [
        ("ROCk module is NOT live\nHSA_STATUS_ERROR_OUT_OF_RESOURCES", "module_not_loaded", "modprobe"),
        (
            'Unable to open /dev/kfd read-write: Permission denied\nx is not member of "video" group',
            "kfd_permission_denied",
            "-aG video",
        ),
        ("Unable to open /dev/kfd read-write: No such file or directory", "kfd_missing", "--device=/dev/kfd"),
        ("Unable to open /dev/kfd read-write: Operation not permitted", "kfd_open_failed", "dmesg"),
        ("Call returned HSA_STATUS_ERROR_OUT_OF_RESOURCES: no", "hsa_out_of_resources", "/dev/dri"),
        ("Call returned HSA_STATUS_ERROR: no", "hsa_error", "card"),
        (listing(), "no_gpu_agent", "ROCR_VISIBLE_DEVICES"),
        ("", "rocminfo_failed", "rocminfo"),
    ],
)
def test_each_failure_has_its_fix(text, problem, fix):
    found = from_saved_output(text).problem
    assert found.id == problem
    assert fix in found.fix


def test_gpus_outrank_a_banner_that_denies_them():
    assert from_saved_output("ROCk module is NOT loaded\n" + listing(agent("gfx906"))).problem is None


@given(
    st.lists(st.sampled_from(sorted(KIND)), max_size=9),
    st.sampled_from(["\n", "\r\n", "   \n    "]),
    st.integers(0, 3000),
)
def test_any_listing_reads_right_and_a_cut_one_never_invents_a_gpu(targets, line_end, cut):
    text = listing(*map(agent, targets)).replace("\n", line_end)
    assert [gpu.target for gpu in from_saved_output(text).gpus] == targets
    partial = [gpu.target for gpu in from_saved_output(text[:cut]).gpus]
    assert partial == targets[: len(partial)]


@pytest.fixture
def kernel(tmp_path):
    nodes = {
        0: "simd_count 0\n",
        2: "simd_count 8\ngfx_target_version 90010\n",
        10: "simd_count 8\ngfx_target_version 120001\n",
    }
    for number, text in nodes.items():
        touch(tmp_path, f"{NODES}/{number}/properties", "dev/kfd")
        (tmp_path / f"{NODES}/{number}/properties").write_text(text)
    return tmp_path


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, [("gfx90a", "0"), ("gfx1201", "1")]),
        ({"ROCR_VISIBLE_DEVICES": "1,0"}, [("gfx1201", "1"), ("gfx90a", "0")]),
        ({"ROCR_VISIBLE_DEVICES": "1,0", "HIP_VISIBLE_DEVICES": "1"}, [("gfx90a", "0")]),
        ({"ROCR_VISIBLE_DEVICES": "0,0,1"}, [("gfx90a", "0")]),
        ({"HIP_VISIBLE_DEVICES": "0,0,1"}, [("gfx90a", "0"), ("gfx1201", "1")]),
        ({"HIP_VISIBLE_DEVICES": "1,7,0"}, [("gfx1201", "1")]),
        ({"CUDA_VISIBLE_DEVICES": "1"}, [("gfx1201", "1")]),
        (
            {"HSA_OVERRIDE_GFX_VERSION": "11.0.0", "HSA_OVERRIDE_GFX_VERSION_2": "9.0.10"},
            [("gfx90a", "0"), ("gfx1100", "1")],
        ),
    ],
)
def test_without_rocminfo_the_driver_is_asked(kernel, variables, expected):
    found = detect_gpus(None, variables, kernel)
    assert [(gpu.target, gpu.device) for gpu in found.gpus] == expected
    assert found.read_from == "kfd"
    assert found.problem is None
    assert all(name in " ".join(found.notes) for name in variables)


def test_the_driver_says_why_there_is_no_gpu(kernel):
    assert detect_gpus(None, {"ROCR_VISIBLE_DEVICES": ""}, kernel).problem.id == "gpus_hidden"
    (kernel / "dev/kfd").unlink()
    assert detect_gpus(None, {}, kernel).problem.id == "kfd_missing"
    assert detect_gpus(None, {}, kernel / "empty").problem.id == "module_not_loaded"


def test_rocminfo_has_already_applied_its_own_mask(machine, monkeypatch):
    machine.gpus(*["gfx942"] * 8)
    monkeypatch.setenv("ROCR_VISIBLE_DEVICES", "4,6")
    assert [(gpu.index, gpu.device) for gpu in detect_gpus(find_rocm()).gpus] == [(0, "4"), (1, "6")]


def test_garbled_lines_of_the_driver_and_of_a_mask_are_survived(tmp_path):
    (node := tmp_path / NODES / "1").mkdir(parents=True)
    (node / "properties").write_bytes(b"name \xff\nsimd_count 4\ngfx_target_version 90402\nunique_id " + b"9" * 5000)
    assert [(gpu.target, gpu.uuid) for _, gpu in read_topology(tmp_path)] == [("gfx942", "")]
    assert "simd_count 4" in raw_topology(tmp_path)
    assert masks_conflict(2, {HIP: "9" * 5000})
