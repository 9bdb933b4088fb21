"""Input past our limits is refused in words, and any locale will do."""

import os
import subprocess
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.command_line import PROGRAM
from tests.support.repos import Repo, jax_files
from workbench.adapters.testing.known_failures import load_known_failures
from workbench.base.errors import BadInput
from workbench.base.settings import Home, parse_size
from workbench.base.typed_files import TypedToml
from workbench.engine.recipe.model import Recipe
from workbench.engine.recipe.reading import load_recipe
from workbench.engine.recipe.writing import as_toml
from workbench.features.jax_tests.options import JaxTestOptions
from workbench.features.tour.walkthrough import load_walkthrough
from workbench.tui.themes import load_themes

BUILD = ["--build=pjrt", "--until=build", "--skip-check=disk,memory"]
LATIN_1 = os.fsdecode(b"caf\xe9")
PAST_THE_LIMITS = {
    "brackets": ("a = " + "[" * 5000, "nested past the limit of 20"),
    "braces": ("a = " + "{a = " * 5000, "nested past the limit of 20"),
    "dotted key": ("a." * 3000 + "a = 1", "dotted key is past the limit of 20"),
    "quoted table": ("[" + '"a" . ' * 3000 + "a]", "dotted key is past the limit of 20"),
    "number": ("version = " + "1" * 5000, "past the limit of 1,000 characters"),
    "hex number": ("version = 0x" + "f" * 5000, "past the limit of 1,000 characters"),
    "number in a text": ('jax = ">=' + "9" * 5000 + '"', "past the limit of 1,000 characters"),
    "text": ('a = "' + "x" * 200_000 + '"', "past the limit of 100,000 characters"),
}


def read_theme(home, text):
    (home.config / "themes").mkdir()
    (home.config / "themes/mine.toml").write_text(text)
    raise load_themes(home)[1][0]


READERS = {
    "recipe": lambda home, _: load_recipe(home.settings_file),
    "settings": lambda home, _: Home(home.root).settings,
    "known failures": lambda home, _: load_known_failures(home.settings_file, "0.10", []),
    "walkthrough": lambda home, _: load_walkthrough(home.settings_file),
    "theme": read_theme,
}


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("excess", PAST_THE_LIMITS)
def test_each_kind_of_file_names_the_limit_and_the_line(home, reader, excess):
    line, message = PAST_THE_LIMITS[excess]
    home.settings_file.write_text(text := f'title = """two\nlines"""\n{line}\n')
    with pytest.raises(BadInput, match=f"line 3: .*{message}"):
        READERS[reader](home, text)


def test_comments_and_texts_may_hold_anything(tmp_path):
    odd = "[" * 50 + "a." * 50 + "1" * 200 + "\xa0"
    comment = "# " + '"\\' * 100_000
    (file := tmp_path / "r.toml").write_text(f"{comment}\nkeyword\xa0= '''{odd}\n{odd}x''' # it's {odd}\n")
    assert load_recipe(file)[JaxTestOptions].keyword == f"{odd}\n{odd}x"


@given(st.text("\"'\\#[. \n\xa0a", max_size=12), st.sampled_from(['"', "'", '"""', "'''"]))
def test_texts_read_as_in_plain_toml(tmp_path_factory, text, quote):
    source = f"a = {quote}{text}{quote}\nb = '\xa0'\n"
    (file := tmp_path_factory.getbasetemp() / "texts.toml").write_text(source)
    try:
        expected = tomllib.loads(source)
    except tomllib.TOMLDecodeError:
        return
    assert TypedToml(file, "ab").values == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_utf8_and_utf16_both_read(tmp_path, encoding):
    (file := tmp_path / "r.toml").write_text('keyword = "größe"\r\n', encoding=encoding)
    assert load_recipe(file) == Recipe(keyword="größe")


@pytest.mark.parametrize("pattern", ["(" * 5000, "a{" + "9" * 30 + "}"])
def test_a_pattern_too_large_to_compile(tmp_path, pattern):
    (file := tmp_path / "r.toml").write_text(as_toml(Recipe(metric=pattern)))
    with pytest.raises(BadInput, match="no regular expression"):
        load_recipe(file)


def test_a_size_or_a_version_with_5000_digits(cli):
    assert "limit of 1,000" in cli.refuses("plan", "--build=none", "--prebuilt-version=" + "9" * 5000)
    with pytest.raises(BadInput, match="not a size"):
        parse_size("9" * 5000)


@pytest.mark.parametrize(
    "arguments", [["run", "--", "echo", LATIN_1], ["plan", f"--jax=./{LATIN_1}"], ["plan", "--json", "-k", LATIN_1]]
)
def test_a_latin_1_byte_in_a_recipe_is_refused(cli, arguments):
    assert "caf\\xe9' is not UTF-8" in cli.refuses(*arguments)


def test_files_with_latin_1_names_can_be_read_and_built(cli, machine, tmp_path):
    (tmp_path / LATIN_1).write_text("ERROR: no\n")
    assert cli.json("explain", LATIN_1)["findings"][0]["line"] == 1
    assert "caf\\xe9" in cli.json("explain", f"{LATIN_1}.log", code=2)["error"]["message"]
    jax = Repo(tmp_path / "jax", jax_files())
    cli("run", "--jax", jax, *BUILD)
    jax.write({f"jaxlib/{LATIN_1}.cc": "", f"{LATIN_1}.txt": ""})
    assert cli.json("run", "--jax", jax, *BUILD)["sources"]["jax"]["edited"]


def test_an_ascii_locale(cli, machine, tmp_path):
    jax = Repo(tmp_path / "jäx", jax_files() | {"behaviour.py": "print('gr\\xf6\\xdfe'.encode()); sys.exit(1)"})
    (tmp_path / "r.toml").write_text(f'jax = "{jax}"\nkeyword = "größe"')
    variables = cli.environment() | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    for arguments, code in ((["run", "r.toml", *BUILD], 1), (["report", "1"], 0), (["runs", "--json"], 0)):
        done = subprocess.run([*PROGRAM, *arguments], cwd=tmp_path, env=variables, capture_output=True, text=True)
        assert done.returncode == code and "Traceback" not in done.stderr, done.stderr
        assert "jäx" in done.stdout


def test_a_saved_recipe_reads_back_with_any_control_character(tmp_path):
    recipe = Recipe(command=["echo", "".join(map(chr, range(1, 160)))], command_dir="/")
    (file := tmp_path / "r.toml").write_text(as_toml(recipe))
    assert load_recipe(file) == recipe


@pytest.mark.filterwarnings("error")
def test_a_posix_class_in_a_pattern_gives_no_warning(tmp_path):
    (file := tmp_path / "r.toml").write_text('dump_passes = "[[:alpha:]]+"')
    assert load_recipe(file).dump_passes == "[[:alpha:]]+"


def test_a_colour_too_large_for_a_float(home):
    with pytest.raises(BadInput, match=r"line 2: .* is no colour"):
        read_theme(home, f'[colours]\nprimary = "rgb({"9" * 400},1,1)"')


def test_an_empty_size_limit_is_the_default(home):
    home.settings_file.write_text('size_limit = ""')
    assert Home(home.root).settings.size_limit == "200 GB"


@pytest.mark.parametrize("reader", READERS)
def test_no_kind_of_file_takes_a_nul(home, reader):
    home.settings_file.write_text(text := 'version = [{a = "~\\u0000"}]')
    with pytest.raises(BadInput, match="line 1: version holds a NUL character"):
        READERS[reader](home, text)
