"""Results as JUnit XML."""

import re
from xml.etree import ElementTree

from workbench.adapters.testing.results import Result, Results, headline
from workbench.base.redaction import without_secrets
from workbench.base.text import plain
from workbench.base.vocabulary import Outcome

# JUnit has three ways not to pass. The exact outcome goes in `type`, and in a property of every test.
_ELEMENTS = {
    Outcome.FAILED: "failure",
    Outcome.CRASHED: "error",
    Outcome.TIMED_OUT: "error",
    Outcome.ERROR: "error",
    Outcome.NOT_RUN: "error",
    Outcome.SKIPPED: "skipped",
    Outcome.KNOWN_FAILED: "skipped",
    Outcome.FLAKY: "flakyFailure",
}
_COMPILED_ONLY = "compiled only, nothing ran on a GPU"


def junit_xml(results: Results, *, executed: bool = True) -> bytes:
    """Return one run's results as a document. `executed` is the record's: False for an offline run."""
    return as_document(suites_of(results, executed=executed), name="" if executed else _COMPILED_ONLY)


def suites_of(results: Results, prefix: str = "", *, executed: bool = True) -> list[ElementTree.Element]:
    """Return a suite for each file, with `prefix` before the names of its suite and its classes."""
    suites = []
    for file, tests in results.by_file().items():
        suite = ElementTree.Element("testsuite", {"name": _shown_name(prefix + file, executed), **_totals(tests)})
        suite.extend([_test_case(result, prefix, executed) for result in tests])
        suites.append(suite)
    return suites


def _shown_name(name: str, executed: bool) -> str:
    # Few viewers show properties, so an offline run's names say what it was.
    return _xml_safe(name if executed else f"{name} ({_COMPILED_ONLY})")


def _test_case(result: Result, prefix: str, executed: bool) -> ElementTree.Element:
    class_name, name = _class_and_name(result)
    case = ElementTree.Element(
        "testcase",
        classname=_xml_safe(prefix + class_name),
        name=_shown_name(name, executed),
        time=f"{result.seconds:.3f}",
    )
    properties = ElementTree.SubElement(case, "properties")
    ElementTree.SubElement(properties, "property", name="outcome", value=result.outcome)
    if result.cached:
        ElementTree.SubElement(properties, "property", name="cached", value="true")
    if not executed:
        ElementTree.SubElement(properties, "property", name="executed", value="false")
    if tag := _ELEMENTS.get(result.outcome):
        message = _xml_safe(headline(result) or "The run stopped before this test")
        element = ElementTree.SubElement(case, tag, type=result.outcome, message=message)
        element.text = _xml_safe(result.output)
    return case


def _class_and_name(result: Result) -> tuple[str, str]:
    """Return a test's module and classes, joined by dots, and its own name. A whole file's name is its path."""
    id_in_file = result.id.removeprefix(result.file).removeprefix("::")
    if result.file.startswith("//"):
        # A label of Bazel's, with one of googletest's cases.
        return result.file, id_in_file or result.file
    # A test's parameters may hold :: too.
    path, bracket, parameters = id_in_file.partition("[")
    *classes, function = path.split("::")
    module = result.file.removesuffix(".py").replace("/", ".")
    name = function + bracket + parameters
    return ".".join([module, *classes]), name or result.file


def as_document(suites: list[ElementTree.Element], name: str = "") -> bytes:
    """Return an XML file that holds these suites, and their totals."""
    root = ElementTree.Element("testsuites")
    for total in ("tests", "failures", "errors", "skipped"):
        root.set(total, str(sum(int(suite.attrib[total]) for suite in suites)))
    seconds = sum(float(suite.attrib["time"]) for suite in suites)
    root.set("time", f"{seconds:.3f}")
    if name:
        root.set("name", name)
    root.extend(suites)
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return document


def _totals(tests: list[Result]) -> dict[str, str]:
    tags = [_ELEMENTS.get(result.outcome) for result in tests]
    return {
        "tests": str(len(tests)),
        "failures": str(tags.count("failure")),
        "errors": str(tags.count("error")),
        "skipped": str(tags.count("skipped")),
        "time": f"{sum(result.seconds for result in tests):.3f}",
    }


def _xml_safe(text: str) -> str:
    """Return `text` without secrets, and without the characters that XML can't hold."""
    return re.sub("[\ufffe\uffff]", "", without_secrets(plain(text)))
