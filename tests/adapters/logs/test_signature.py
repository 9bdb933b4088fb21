"""Which failures are the same, and which are not."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from workbench.adapters.logs.signature import Signature, Symptom
from workbench.adapters.logs.signature_reading import crash_signature, exception_signature, output_signature
from workbench.adapters.testing.results import Result
from workbench.adapters.testing.signatures import signature_of

XLA = "jax.errors.JaxRuntimeError: "


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (f"{XLA}RESOURCE_EXHAUSTED: No room for 2.50GiB.", f"{XLA}RESOURCE_EXHAUSTED: No room for 4096 bytes."),
        (f"{XLA}INTERNAL: stream 0x7f3a died", "jaxlib.xla_extension.XlaRuntimeError: INTERNAL: stream 0x11 died"),
        (f"{XLA}INTERNAL: RET_CHECK (xla/a/b.cc:12) ok", f"{XLA}INTERNAL: RET_CHECK (external/xla/c.cc:9) ok"),
        (f"{XLA}INTERNAL: bad %fusion = f32[8]", f"{XLA}INTERNAL: bad %fusion.12 = f32[8,128]"),
        (f"{XLA}INTERNAL: no\nat one place", f"3: \x1b[31m{XLA}INTERNAL: no\x1b[0m\nat another"),
        ("AssertionError: 1 != 2", "E   AssertionError: \nNot equal to tolerance"),
        ("AssertionError: INTERNAL: was expected", "AssertionError"),
        ("", "E0101 10:00:00.1 7 driver.cc:5] INTERNAL: a library is absent"),
    ],
)
def test_the_same_failure(one, other):
    assert output_signature(one) == output_signature(other)


def test_different_failures():
    outputs = [
        f"{XLA}RESOURCE_EXHAUSTED: it failed",
        f"{XLA}INTERNAL: it failed",
        f"{XLA}INTERNAL: another thing failed",
        "ValueError: RESOURCE_EXHAUSTED: it failed",
        "ValueError: it failed",
        "AssertionError: it failed",
        "F0101 10:00:00.1 7 flags.cc:5] Unknown flag",
        "F0101 10:00:00.1 7 shape.cc:5] Check failed: rank == 2\nFatal Python error: Aborted",
        "LLVM ERROR: Cannot select\nFatal Python error: Aborted",
        "Fatal Python error: Segmentation fault",
        "INTERNAL: a tool failed",
        "it failed",
    ]
    assert len(set(map(output_signature, outputs))) == len(outputs)


def test_a_program_is_known_by_its_last_exception_and_a_crash_by_its_first_fatal_line():
    assert output_signature(f"KeyError: 1\nDuring handling:\n{XLA}INTERNAL: no 7\nFor simplicity") == Signature(
        Symptom.ERROR, exception="JaxRuntimeError", code="INTERNAL", message="no N"
    )
    output = "F0101 10:00:00.1 7 a.cc:5] Check failed: n < m (4 vs. 3)\nF0101 10:00:00.2 8 b.cc:5] Shutting down"
    assert str(crash_signature("SIGABRT", output)) == "signal SIGABRT: Check failed: n < m (N vs. N)"


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (Result("t", "failed", message="assert 1 == 2"), "AssertionError"),
        (Result("t", "known_failed", message=f"old bug: {XLA}INTERNAL: no"), "JaxRuntimeError: INTERNAL: no"),
        (Result("t", "crashed", signal="SIGSEGV"), "signal SIGSEGV"),
        (Result("t", "error", signal="SIGABRT", output="LLVM ERROR: no"), "signal SIGABRT: LLVM ERROR: no"),
        (Result("t", "timed_out"), "timed out"),
        (Result("t", "error", missing=True), "None"),
        (Result("t", "skipped", message="ImportError: torch"), "None"),
    ],
)
def test_the_signature_of_a_test(result, expected):
    assert str(signature_of(result)) == expected


@given(st.integers(0), st.integers(0), st.from_regex(r"(/[a-z_]{1,8}){1,4}\.cc", fullmatch=True), st.text())
def test_numbers_addresses_paths_and_later_lines_never_matter(number, address, path, rest):
    message = f"{XLA}INTERNAL: {number} of them at {address:#x} in {path}:{number} failed\n{rest}"
    assert exception_signature(message).message == "N of them at N in PATH failed"


@given(st.lists(st.sampled_from([XLA, "INTERNAL: ", "Check failed: ", "\n", "/", "a." * 900, "0x", "\x1b", "E "])))
def test_any_output_has_a_short_signature_without_control_codes(pieces):
    words = str(output_signature("".join(pieces)))
    assert words.isprintable()
    assert 0 < len(words) < 300
