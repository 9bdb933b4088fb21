"""Results as JUnit XML."""

import re
from xml.etree import ElementTree

from workbench.redaction import without_secrets
from workbench.testing.results import Result, Results, headline
from workbench.text import plain

# JUnit has three ways not to pass. The exact outcome goes in `type`, and in a property of every test.
_ELEMENTS = {
    "failed": "failure", "crashed": "error", "timed_out": "error", "error": "error", "not_run": "error",
    "skipped": "skipped", "known_failed": "skipped", "flaky": "flakyFailure",
}  # fmt: skip


def junit_xml(results: Results) -> bytes:
    return as_document(suites_of(results))


def suites_of(results: Results, prefix: str = "") -> list[ElementTree.Element]:
    suites = []
    for file, tests in results.by_file().items():
        suites.append(suite := ElementTree.Element("testsuite", {"name": _xml_safe(prefix + file), **_totals(tests)}))
        for result in tests:
            path, bracket, parameters = result.id.partition("[")
            *owners, name = path.split("::")
            owner = ".".join([file.removesuffix(".py").replace("/", "."), *owners[1:]])
            names = {"classname": _xml_safe(prefix + owner), "name": _xml_safe(name + bracket + parameters)}
            case = ElementTree.SubElement(suite, "testcase", names, time=f"{result.seconds:.3f}")
            properties = ElementTree.SubElement(case, "properties")
            ElementTree.SubElement(properties, "property", name="outcome", value=result.outcome)
            if element := _ELEMENTS.get(result.outcome):
                message = _xml_safe(headline(result) or "The run stopped before this test")
                ElementTree.SubElement(case, element, type=result.outcome, message=message).text = _xml_safe(
                    result.output
                )
    return suites


def as_document(suites: list[ElementTree.Element]) -> bytes:
    totals = {
        name: str(sum(int(suite.attrib[name]) for suite in suites))
        for name in ("tests", "failures", "errors", "skipped")
    }
    root = ElementTree.Element("testsuites", totals, time=f"{sum(float(suite.attrib['time']) for suite in suites):.3f}")
    root.extend(suites)
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return document


def _totals(tests: list[Result]) -> dict[str, str]:
    elements = [_ELEMENTS.get(result.outcome) for result in tests]
    counts = {
        "failures": elements.count("failure"),
        "errors": elements.count("error"),
        "skipped": elements.count("skipped"),
    }
    seconds = sum(result.seconds for result in tests)
    return {"tests": str(len(tests)), **{name: str(count) for name, count in counts.items()}, "time": f"{seconds:.3f}"}


def _xml_safe(text: str) -> str:
    return re.sub("[\ufffe\uffff]", "", without_secrets(plain(text)))
