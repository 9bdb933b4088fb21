from collections import deque

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.planning import plan_for
from tests.support.repos import Repo, jax_files
from workbench.adapters.host.gpu import Gpu
from workbench.adapters.host.resources import GIB
from workbench.adapters.testing.known_failures import known_reason, load_known_failures
from workbench.adapters.testing.lanes import plan_lanes
from workbench.adapters.testing.schedule import Batch, Schedule, longest_first
from workbench.adapters.testing.selection import match_names, names_in
from workbench.adapters.upstream.test_setup import SMOKE_FILES
from workbench.base.errors import BadInput
from workbench.features.jax_tests.model import JaxTestPlan

CASES = "class Case:\n    def test_a(self): pass\n    def helper(self): pass\ndef test_b(): pass  # multiaccelerator\n"


@pytest.fixture
def select(home, tmp_path):
    repo = Repo(tmp_path / "jax", jax_files() | {"tests/sub/x_test.py": CASES, "tests/sub/helper.py": ""})
    with home.settings_file.open("a") as settings:
        settings.write('[suites]\nmine = "tests/sub, tests/util_test.py"\n')
    return lambda **flags: (
        plan_for(home, jax=repo, build="jax", backend="cpu", prebuilt_version="0.10.2", **flags)[
            JaxTestPlan
        ].tests.selection
    )


def test_suites(select):
    assert select().arguments() == select(suite="quick").arguments() == SMOKE_FILES
    assert select().variables == {}
    assert select(suite="quick").variables == {"JAX_NUM_GENERATED_CASES": "1"}
    assert select(suite="multi-gpu").arguments() == ["tests/multi_device_test.py", "tests/sub/x_test.py"]
    assert select(suite="mine").arguments() == ["tests/sub/x_test.py", "tests/util_test.py"]


def test_files_classes_and_single_tests(select, tmp_path):
    names = ["./tests/sub/x_test.py::Case", "core_test.py::test_one", f"{tmp_path}/jax/tests/core_test.py"]
    assert select(test=names).arguments() == ["tests/sub/x_test.py::Case", "tests/core_test.py"]
    assert names_in(CASES) == ["test_b", "Case", "Case::test_a"]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({"test": "tests/cor_test.py"}, "Did you mean tests/core_test.py"),
        ({"test": "tests/sub/x_test.py::Cas"}, "Did you mean Case"),
        ({"suite": "smok"}, "Did you mean smoke"),
        ({"pytest_option": "-n2"}, "--test-workers"),
        ({"set_env": "HIP_VISIBLE_DEVICES=5"}, "--gpus"),
    ],
)
def test_mistakes_are_found_before_the_build(select, flags, expected):
    with pytest.raises(BadInput, match=expected):
        select(**flags)


def test_a_name_picks_its_generated_cases_and_not_its_neighbours():
    collected = [f"f::C::{name}" for name in ("testA0", "testA1", "testAB", "testB", "testB2", "testC[1]")]
    chosen, unmatched = match_names(collected, ["f::C::testA", "f::C::testB", "f::C::testC", "f::D"])
    assert chosen == ["f::C::testA0", "f::C::testA1", "f::C::testB", "f::C::testC[1]"]
    assert unmatched == ["f::D"]


def test_known_failures_hold_only_for_their_version_and_targets(tmp_path):
    (path := tmp_path / "known.toml").write_text(
        '[[failure]]\ntest = "a.py::T[*]"\njax = "<0.11"\ngfx = "GFX94X-dcgpu"\n'
    )
    cases = [("0.10.2", ["gfx942"]), ("0.11.0", ["gfx942"]), ("0.10.2", ["gfx90a"]), ("0.10.2", [])]
    assert [bool(known_reason("a.py::T[1]", load_known_failures(path, *case))) for case in cases] == [
        True,
        False,
        False,
        False,
    ]
    assert known_reason("a.py::Test2", {"a.py::Test": "why"}) is None
    path.write_text('[[failure]]\ntest = "a.py"\ngxf = "gfx942"\n')
    with pytest.raises(BadInput, match=r"line 3.*\nDid you mean gfx"):
        load_known_failures(path, "0.10.2", [])


@pytest.mark.parametrize(
    ("vram", "cores", "ram", "devices"),
    [(192, 64, 1000, "01010101"), (4, 64, 1000, "0101"), (192, 3, 1000, "010"), (192, 64, 12, "01"), (192, 1, 1, "0")],
)
def test_workers_fit_gpu_memory_ram_and_cores(vram, cores, ram, devices):
    gpus = [Gpu(index, "gfx942", "", False, memory=vram * GIB, device=str(index)) for index in range(2)]
    assert "".join(lane.variables["ROCR_VISIBLE_DEVICES"] for lane in plan_lanes(gpus, cores, ram * GIB)) == devices


def test_failures_go_first_and_then_the_longest():
    sizes, seconds = dict.fromkeys("abcd", 1), {"a::t": 1, "b::t": 5, "b::u": 5, "c::t": 7, "d::t": 0.1}
    assert longest_first(sizes, seconds, urgent=["d::t"]) == ["d", "b", "c", "a"]


@given(st.lists(st.integers(0, 30), min_size=1, max_size=4), st.randoms(use_true_random=False))
def test_however_lanes_interleave_and_crash_each_test_is_taken_once(counts, random):
    tests = [[f"{file}::{n}" for n in range(count)] for file, count in enumerate(counts)]
    schedule = Schedule([Batch(str(file), deque(ids)) for file, ids in enumerate(tests)], {})
    lanes, taken = [None] * 3, []
    for turn in range(100_000):
        if schedule.is_done:
            break
        lane = random.randrange(3) if turn < 200 else turn % 3
        if (batch := lanes[lane]) is None:
            lanes[lane] = schedule.take()
        elif not batch.startup_seconds:
            schedule.share(batch)
            batch.startup_seconds = 0.01
        elif batch.tests and (turn >= 200 or random.random() < 0.9):
            taken.append(batch.tests.popleft())
        else:
            schedule.finish(batch)
            lanes[lane] = None
    assert sorted(taken) == sorted(test for ids in tests for test in ids)


def test_a_file_whose_name_is_not_utf_8_is_refused_by_name(home, tmp_path):
    repo = Repo(tmp_path / "latin", jax_files())
    repo.write({"tests/odd/caf\udce9_test.py": ""})
    with pytest.raises(BadInput, match="not UTF-8"):
        plan_for(home, jax=repo, build="none", prebuilt_version="0.10.2", backend="cpu", test=["tests/odd"])


def test_a_known_failure_with_an_empty_reason_still_holds(tmp_path):
    (path := tmp_path / "known.toml").write_text('[[failure]]\ntest = "a.py"\nreason = ""\n')
    assert known_reason("a.py::test", load_known_failures(path, "0.10.2", [])) == "a known failure"


def test_a_known_failure_takes_many_stars_and_no_other_wildcard():
    assert known_reason("a" * 80, {"*a" * 30 + "z": "why"}) is None
    assert known_reason("a.py::Tb", {"a.py::T?": "why", "a.py::T[b]": "why"}) is None
    assert known_reason("a.py::T[b?]", {"*::T[b?]": "why"}) == "why"
