"""Results as JUnit XML."""

import re
from xml.etree import ElementTree

from workbench.adapters.testing.results import Result, Results, headline
from workbench.base.redaction import without_secrets
from workbench.base.text import plain

# JUnit has three ways not to pass. The exact outcome goes in `type`, and in a property of every test.
_ELEMENTS = {
    "failed": "failure", "crashed": "error", "timed_out": "error", "error": "error", "not_run": "error",
    "skipped": "skipped", "known_failed": "skipped", "flaky": "flakyFailure",
}  # fmt: skip


_COMPILED_ONLY = "compiled only, nothing ran on a GPU"


def junit_xml(results: Results, *, executed: bool = True) -> bytes:
    """Return one run's results as a document. `executed` is the record's: False for an offline run."""
    return as_document(suites_of(results, executed=executed), name="" if executed else _COMPILED_ONLY)


def suites_of(results: Results, prefix: str = "", *, executed: bool = True) -> list[ElementTree.Element]:
    """Return a suite for each file. Few viewers show properties, so an offline run's names say what it was."""
    note = "" if executed else f" ({_COMPILED_ONLY})"
    suites = []
    for file, tests in results.by_file().items():
        suite = ElementTree.Element("testsuite", {"name": _xml_safe(prefix + file + note), **_totals(tests)})
        suites.append(suite)
        for result in tests:
            owner, name = _owner_and_name(result)
            names = {"classname": _xml_safe(prefix + owner), "name": _xml_safe(name + note)}
            case = ElementTree.SubElement(suite, "testcase", names, time=f"{result.seconds:.3f}")
            properties = ElementTree.SubElement(case, "properties")
            ElementTree.SubElement(properties, "property", name="outcome", value=result.outcome)
            if not executed:
                ElementTree.SubElement(properties, "property", name="executed", value="false")
            if element := _ELEMENTS.get(result.outcome):
                message = _xml_safe(headline(result) or "The run stopped before this test")
                ElementTree.SubElement(case, element, type=result.outcome, message=message).text = _xml_safe(
                    result.output
                )
    return suites


def _owner_and_name(result: Result) -> tuple[str, str]:
    """Return a test's module and classes, joined by dots, and its own name. A whole file's name is its path."""
    path, bracket, parameters = result.id.removeprefix(result.file).removeprefix("::").partition("[")
    *classes, name = path.split("::")
    module = result.file.removesuffix(".py").replace("/", ".")
    return ".".join([module, *classes]), name + bracket + parameters or result.file


def as_document(suites: list[ElementTree.Element], name: str = "") -> bytes:
    totals = {
        total: str(sum(int(suite.attrib[total]) for suite in suites))
        for total in ("tests", "failures", "errors", "skipped")
    }
    root = ElementTree.Element("testsuites", totals, time=f"{sum(float(suite.attrib['time']) for suite in suites):.3f}")
    if name:
        root.set("name", name)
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
