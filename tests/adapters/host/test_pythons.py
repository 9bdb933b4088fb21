from tests.support.stand_ins import touch
from workbench.adapters.host.pythons import Python, find_python


def test_the_newest_of_pyenvs_pythons_is_found_by_its_numbers(home, tmp_path, monkeypatch):
    # No machine has a Python 3.99, so only pyenv's folders can answer.
    touch(tmp_path, *(f"versions/{name}/bin/python" for name in ("3.99.9", "3.99.10", "3.99.11t")))
    monkeypatch.setenv("PYENV_ROOT", str(tmp_path))
    assert find_python(home, "3.99") == Python(f"{tmp_path}/versions/3.99.10/bin/python", "3.99")
    assert find_python(home, "3.99.9") == Python(f"{tmp_path}/versions/3.99.9/bin/python", "3.99")
    assert find_python(home, "3.99t") == Python(f"{tmp_path}/versions/3.99.11t/bin/python", "3.99-ft")
    assert find_python(home, "3.98") == Python("", "3.98")
