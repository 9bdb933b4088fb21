import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from workbench.adapters.sources.spec import SourceSpec, parse_source
from workbench.base.errors import BadInput
from workbench.engine.recipe.keys import Options, TextKey, register_keys
from workbench.engine.recipe.model import Recipe
from workbench.engine.recipe.reading import load_recipe, override
from workbench.engine.recipe.writing import as_flags, as_toml
from workbench.features.jax_tests.options import JaxTestOptions


def load(tmp_path, content):
    (path := tmp_path / "recipe.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_recipe(path)


@pytest.mark.parametrize(
    ("text", "repo", "ref"),
    [
        ("main", "", "main"),
        ("pr/123", "", "pr/123"),
        ("ROCm/jax@rocm-jaxlib-v0.8.0", "ROCm/jax", "rocm-jaxlib-v0.8.0"),
        ("main@{yesterday}", "", "main@{yesterday}"),
        ("/src/jax@main@{2}", "/src/jax", "main@{2}"),
        ("/src/a@b/jax@v1", "/src/a@b/jax", "v1"),
        ("./jax", "./jax", None),
        ("https://user:token@host/a/b.git", "https://user:token@host/a/b.git", "HEAD"),
        ("https://user@host/a/b.git@pr/7", "https://user@host/a/b.git", "pr/7"),
        ("git@host:a/b.git", "git@host:a/b.git", "HEAD"),
    ],
)
def test_sources(text, repo, ref):
    assert parse_source(text) == SourceSpec(repo, ref)


def test_a_folder_with_an_at_sign_in_its_name_is_a_working_tree(tmp_path):
    (tmp_path / "jax@work").mkdir()
    assert parse_source(override(Recipe(), {"jax": "./jax@work"}, tmp_path).jax) == (f"{tmp_path}/jax@work", None)


@pytest.mark.parametrize(
    "content",
    [
        'python = "3.10"\ngfx = ["gfx942", "gfx90a"]\nretries = 2\n',
        '\ufeffpython = 3.10\r\ngfx = " GFX942, gfx90a "\r\nretries = "2"\r\n',
        'Python\xa0= " 3.10 "\ngfx = ["gfx942 gfx90a"]\nretries = 2.0\n'.encode("utf-16"),
    ],
)
def test_a_recipe_reads_the_same_however_it_was_typed(tmp_path, content):
    assert load(tmp_path, content) == Recipe(python="3.10", gfx=["gfx942", "gfx90a"], retries=2)


def test_paths_are_relative_to_the_file(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", "/home/me")
    recipe = load(tmp_path, 'jax = "../jax@main"\nxla = "~/xla"\npatch = "xla:fix.patch"\n')
    assert (recipe.jax, recipe.xla) == (f"{tmp_path.parent}/jax@main", "/home/me/xla")
    assert recipe.patch == [f"xla:{tmp_path}/fix.patch"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('jax = "main"\n\nbakend = "cpu"\n', r"line 3: unknown key 'bakend'.\nDid you mean backend\?"),
        ('\nbuild = ["jaxlb"]\n', r"line 2: build can't be 'jaxlb'.\nDid you mean jaxlib\?"),
        ("", "has no keys"),
        ("jobs = 0\n", "1 or more"),
        ("jax = true\n", "jax can't be True"),
        ("jax = main\n", "not valid TOML.*line 1"),
        ("version = 2\n", "format version 2"),
        ('env = "../out"\n', "letters, digits"),
        ('set_env = "FOO"\n', "NAME=VALUE"),
        ('patch = "fix.patch"\n', "does not say where"),
        (b"jax = '\xff'", "not UTF-8"),
        ("#" * 4_000_001, "larger than the limit"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_mistakes_are_named(tmp_path, content, expected):
    with pytest.raises(BadInput, match=expected):
        load(tmp_path, content)


def test_flags_override_the_file():
    recipe = Recipe(xla="/src/xla@pinned", suite=["smoke"], env="mine", set_env=["A=1", "B=1"])
    flags = {"xla": "main~2", "test": ["tests/a_test.py"], "into": "/py", "set_env": ["B=2"]}
    result = override(recipe, flags, Path())
    assert (result.xla, result[JaxTestOptions].suite, result.env) == ("/src/xla@main~2", [], "")
    assert result.variables() == {"A": "1", "B": "2"}


@pytest.mark.parametrize("claim", [{"name": "jax"}, {"flag": "--xla"}, {"position": Recipe.gfx.position}])
def test_a_name_a_flag_or_a_position_is_claimed_only_once(claim):
    key = TextKey(
        claim.get("position", 10_000), "TEXT", "A second claim.", label="Second", flag=claim.get("flag", "--second")
    )
    with pytest.raises(ValueError, match="claim the same"):
        register_keys(type("Second", (Options,), {claim.get("name", "second"): key}))


words = st.text(st.characters(codec="utf-8", exclude_categories=["Cc"]), min_size=1).map(lambda text: f"x{text}x")
recipes = st.builds(
    Recipe, keyword=words, bazel_option=st.lists(words), retries=st.integers(0, 9), gfx=st.just(["gfx942"])
)


@given(recipes)
def test_a_recipe_survives_being_saved(tmp_path_factory, recipe):
    assert load(tmp_path_factory.mktemp("recipe"), as_toml(recipe)) == recipe


@given(recipes)
def test_a_recipe_survives_being_copied_as_a_command(recipe):
    import click

    from workbench.cli.recipe_options import recipe_from, recipe_options

    parsed = []
    command = click.command()(recipe_options(lambda **options: parsed.append(recipe_from(options))))
    CliRunner().invoke(command, shlex.split(shlex.join(as_flags(recipe))), catch_exceptions=False)
    assert parsed == [recipe]
