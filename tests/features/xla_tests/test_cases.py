"""Reading a test's cases from what it left behind, and choosing them with -k."""

import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from workbench.features.xla_tests.keywords import Keyword
from workbench.features.xla_tests.running.cases import Ending, read_report

FIRST_TWO = """[ RUN      ] A.Passes
[       OK ] A.Passes (12 ms)
[ RUN      ] P/A.Fails/0
xla/a_test.cc:9: Failure
Value of: ok
[  FAILED  ] P/A.Fails/0, where GetParam() = (1, 2) (0 ms)
"""
PASSED_XML = (
    '<testsuites name="AllTests"><testsuite><testcase classname="A" name="Passes" time="0."/></testsuite></testsuites>'
)


def outcomes(report):
    return {result.id.removeprefix("//a:t"): result.outcome for result in report.results}


@pytest.mark.parametrize(("exit_code", "outcome"), [(-6, "crashed"), (0, "crashed"), (None, "timed_out")])
def test_a_process_that_ends_in_a_case_names_it(exit_code, outcome):
    output = FIRST_TWO + "[ RUN      ] A.Dies\nF0101 00:00:00.1 7 a.cc:3] Check failed: size > 0\n"
    report = read_report("//a:t", Ending(exit_code, output, None, 1), is_gtest=True)
    assert outcomes(report) == {"::A.Passes": "passed", "::P/A.Fails/0": "failed", "::A.Dies": outcome}
    assert report.is_cut_short
    assert report.results[1].message == "Value of: ok"
    assert ("Check failed: size > 0" in report.results[2].message) == (exit_code is not None)


def test_a_process_that_fails_outside_its_cases_is_no_pass(tmp_path):
    xml = tmp_path / "test.xml"
    xml.write_text(PASSED_XML)
    at_exit = read_report("//a:t", Ending(-11, "", xml, 1), is_gtest=True)
    assert outcomes(at_exit) == {"::A.Passes": "passed", "::(exit)": "crashed"}
    at_start = read_report("//a:t", Ending(1, "Unknown flag in XLA_FLAGS", None, 1), is_gtest=True)
    assert outcomes(at_start) == {"": "error"}


def test_a_lit_test_that_did_not_run_is_skipped():
    report = read_report("//a:t", Ending(0, "UNSUPPORTED: XLA :: a.hlo (1 of 1)\n", None, 1), is_gtest=False)
    assert outcomes(report) == {"": "skipped"}


FORMS = ("{} and {}", "{} or {}", "({} or {})")
EXPRESSIONS = st.recursive(
    st.sampled_from(["sum", "ODD", "a:t::S", "th/0", "absent"]),
    lambda inner: st.one_of(inner.map("not {}".format), *(st.builds(form.format, inner, inner) for form in FORMS)),
    max_leaves=5,
)


@settings(max_examples=25)
@given(EXPRESSIONS)
def test_awk_chooses_the_cases_that_the_expression_means(expression):
    test_id = "//a:t::Sum.OddLength/0"
    words = expression.replace("(", "( ").replace(")", " )").split()
    plain = [word if word in ("and", "or", "not", "(", ")") else str(word != "absent") for word in words]
    expected = eval(" ".join(plain))
    keyword = Keyword(expression)
    program = f"BEGIN {{ exit !({keyword.for_awk}) }}"
    assert keyword.matches(test_id) == expected
    assert (subprocess.run(["awk", "-v", f"id={test_id.lower()}", program]).returncode == 0) == expected
