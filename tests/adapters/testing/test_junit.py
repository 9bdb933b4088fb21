from pathlib import Path
from xml.etree import ElementTree

from workbench.adapters.testing.junit import junit_xml
from workbench.adapters.testing.results import Result, Results


def test_an_offline_result_does_not_read_as_one_from_a_gpu():
    results = Results(Path())
    results.tests["cell::run"] = Result("cell::run", "passed")
    assert b"compiled" not in junit_xml(results)
    root = ElementTree.fromstring(junit_xml(results, executed=False))
    for element in (root, root.find("testsuite"), root.find("testsuite/testcase")):
        assert "compiled only, nothing ran on a GPU" in element.get("name")
    assert root.find(".//property[@name='executed']").get("value") == "false"
