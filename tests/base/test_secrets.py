"""Secrets reach no file and no output, and hiding them damages nothing of our own."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.planning import recipe_of
from tests.support.repos import Repo, jax_files
from workbench.adapters.sources.spec import parse_source
from workbench.adapters.testing.results import Collected, Result
from workbench.base import redaction
from workbench.base.errors import BadInput
from workbench.base.json_values import encode
from workbench.base.redaction import note_secrets, public, public_json, without_secrets
from workbench.engine.recipe.model import Recipe
from workbench.engine.recipe.secrets import with_secrets
from workbench.engine.recipe.writing import as_command, as_toml
from workbench.engine.records.record import Record
from workbench.features.command.options import CommandOptions

BUILD = ["--build=pjrt", "--until=build", "--skip-check=disk,memory"]
HUB_TOKEN = "hf_" + "aB3" * 11


@pytest.fixture(autouse=True)
def no_secrets_yet(monkeypatch):
    monkeypatch.setattr(redaction, "_replacements", {})


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("+ train.py --hf_token abc --steps 3", "+ train.py --hf_token *** --steps 3"),
        ("psql --password 'two words' db", "psql --password *** db"),
        ("x --verbose --api-key=abc", "x --verbose --api-key=***"),
        ("['x', '--password', 'abc', '--token', '-v']", "['x', '--password', ***, '--token', '-v']"),
        ("x --password 1234", "x --password ***"),
        ("PGPASSWORD=abc GHTOKEN=def psql", "PGPASSWORD=*** GHTOKEN=*** psql"),
        (f"logged in with {HUB_TOKEN}.", "logged in with ***."),
        ("-H 'Authorization: Bearer abc.def'", "-H 'Authorization: Bearer ***'"),
        ("https://me:pa/ss@host/x@main", "https://***@host/x@main"),
        ("https://me:p@ss@host/x", "https://***@host/x"),
        ("https://me:12/34@pypi.example.com/simple", "https://***@pypi.example.com/simple"),
        ("https://host/x?password=abc&a=1", "https://host/x?password=***&a=1"),
    ],
)
def test_a_secret_that_a_program_prints_is_hidden_by_its_name_or_shape(text, shown):
    assert without_secrets(text) == shown


@pytest.mark.parametrize(
    "text",
    [
        "https://github.com/ROCm/jax@release/0.10",
        "http://git.example.com:8080/jax@rocm-jaxlib-v0.10.2",
        "http://localhost:8080/jax@feature.fix/a",
        "http://[::1]:8080/jax@main",
        "x, token = infeed(token=token)",
        "%t = token[] after-all(), metadata={}",
        "train.py --use_auth_token model.bin --eos_token </s> --max_token 512 --password --quiet",
        "workbench hlo 3 --pass algsimp",
        'login --token "$TOKEN" HF_TOKEN_PATH=token.txt TOKENIZERS_PARALLELISM=false',
    ],
)
def test_what_only_resembles_a_secret_stays(text):
    assert without_secrets(text) == text


@pytest.mark.parametrize(
    "words",
    [
        *(
            [f"{name}=open-sesame"]
            for name in ("PGPASSWORD", "GHTOKEN", "MYSQL_PWD", "SSHPASS", "SLURM_JWT", "WANDB_KEY")
        ),
        ["train.py", "--hf_token", "open-sesame"],
        ["train.py", "--client-secret", "open-sesame"],
        ["sh", "-c", "cd x && train.py --password open-sesame; true"],
        ["sh", "-c", "cd x && HF_TOKEN=open-sesame train.py"],
        ["PIP_INDEX_URL=https://me:open-sesame@host/simple"],
    ],
)
def test_a_secret_that_was_given_is_hidden_without_its_name_too(words):
    note_secrets(words)
    assert without_secrets("rejected open-sesame.") == "rejected ***."
    assert b"sesame" not in public_json(Recipe(command=words))


def test_a_short_value_is_hidden_alone_only_if_it_is_no_word_or_number():
    note_secrets(["A_PASSWORD=hunter2", "B_PASSWORD=passed", "C_PASSWORD=123456"])
    assert without_secrets("hunter2 passed 123456") == "*** passed 123456"


@given(st.text("ab/@:+%.-_0", min_size=1, max_size=20).filter(lambda text: "@" not in text or "/" not in text))
def test_no_password_of_a_url_is_shown_or_taken_for_a_ref(password):
    url = f"https://me:{password}@git.example.com/jax"
    assert without_secrets(f"{url}@main") == "https://***@git.example.com/jax@main"
    assert parse_source(url) == (url, "HEAD")
    assert parse_source(f"{url}@main") == (url, "main")


PIECES = [
    "a",
    " ",
    "=",
    '"',
    "\\",
    "\n",
    "--password",
    "GH_PAT",
    "https://me:x@host",
    "open-sesame",
    HUB_TOKEN,
    "\udce9",
]
WORDS = st.lists(st.sampled_from(PIECES), max_size=3).map("".join)


@given(WORDS, WORDS, st.sampled_from(["command", "variables", "name"]))
def test_the_quick_look_for_secrets_misses_none_that_going_through_the_fields_would_hide(first, second, field):
    note_secrets(["GHTOKEN=open-sesame"])
    for value in ([first, second], {first: second}):
        assert public_json({field: value}) == encode(public({field: value}))
        many = [{field: "plain"}, {field: value}, {field: value}]
        assert public_json(many, indented=True) == encode(public(many), indented=True)


@pytest.mark.parametrize("name", ["--api-key", "--ACCESS_KEY", "--privatekey", "--secret-key"])
def test_each_kind_of_key_is_hidden_in_a_log(name):
    assert without_secrets(f"+ train {name}=open-sesame --cache-key=abc") == f"+ train {name}=*** --cache-key=abc"


def test_the_variables_of_a_record_lose_their_secrets():
    variables = {"JAX_CACHE_TOKEN": "abc", "JAX_CACHE": "https://me:a/b@host/x", "XLA_FLAGS": "--xla_dump_to=/d"}
    record = Record(id=1, status="passed", recipe=Recipe(), until="test", sources={}, stages=[], variables=variables)
    assert json.loads(public_json(record))["variables"] == {
        "JAX_CACHE_TOKEN": "***",
        "JAX_CACHE": "https://***@host/x",
        "XLA_FLAGS": "--xla_dump_to=/d",
    }


def test_test_ids_stay_whole_and_their_output_does_not():
    ids = ["a_test.py::test_url[https://a:b@host]", "a_test.py::test_url[https://c:d@host]", "postgres_test.py::test_a"]
    note_secrets(["PGPASSWORD=postgres", "GHTOKEN=open-sesame"])
    assert public(Collected(ids)).tests == ids
    assert public(Result(ids[2], "failed", output="sent open-sesame")) == Result(ids[2], "failed", output="sent ***")


def test_a_saved_recipe_keeps_its_commit_and_its_ssh_account():
    commit = "0123456789" * 4
    recipe = recipe_of(jax=f"ssh://alice@host/jax@{commit}", command=["x", "--password", "it's"], command_dir="/")
    note_secrets([f"BUILD_TOKEN={commit}"])
    for text in (as_toml(recipe), as_command("run", recipe)):
        assert f"ssh://alice@host/jax@{commit}" in text
        assert "***" in text and "it" not in text.rpartition("--password")[2]


def test_a_repeated_command_takes_its_secrets_from_the_shell(monkeypatch):
    stored = public(recipe_of(command=["train.py", "--hf_token", "one", "--api-key=two"]))
    assert stored[CommandOptions].command == ["train.py", "--hf_token", "***", "--api-key=***"]
    monkeypatch.delenv("HF_TOKEN", raising=False)
    with pytest.raises(BadInput, match="export HF_TOKEN"):
        with_secrets(stored, was_stored=True)
    monkeypatch.setenv("HF_TOKEN", "three")
    monkeypatch.setenv("API_KEY", "four")
    assert with_secrets(stored, was_stored=True)[CommandOptions].command == [
        "train.py",
        "--hf_token",
        "three",
        "--api-key=four",
    ]


def test_variables_that_hold_our_own_words_damage_no_record(cli, machine, home, tmp_path, monkeypatch):
    jax = Repo(tmp_path / "jax", jax_files())
    flags = ["--jax", f"{jax}@{jax.head}", *BUILD]
    first = cli.json("run", *flags)
    wheel, source = first["wheels"][0], first["sources"]["jax"]
    ours = [jax.head, source["tree"], wheel["sha256"], wheel["key"], Path(wheel["file"]).name, tmp_path.name]
    for index, word in enumerate(ours):
        monkeypatch.setenv(f"BUILD_{index}_TOKEN", word)
    monkeypatch.setenv("CACHE_KEY", jax.head)
    for record in (cli.json("run", *flags), cli.json("rerun", 2)):
        assert record["sources"] == first["sources"]
        assert record["recipe"] == first["recipe"]
        assert record["wheels"] == [wheel | {"origin": "stored"}]
    cli("export", 3, "out")
    assert jax.head in (tmp_path / "out/recipe.toml").read_text()


def test_no_secret_reaches_the_log_the_report_or_any_stored_file(cli, machine, home, tmp_path, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", "sesame-one")
    monkeypatch.setenv("GHTOKEN", "sesame-two")
    monkeypatch.setenv("JAX_CACHE_TOKEN", "sesame-three")
    printed = f"ERROR: sesame-one sesame-two sesame-four sesame-five {HUB_TOKEN} https://me:sesame/six@host/x"
    jax = Repo(tmp_path / "jax", jax_files() | {"behaviour.py": f"print({printed!r}); sys.exit(1)"})
    command = ["--", "train.py", "--hf_token", "sesame-four", "--password", "sesame-five", HUB_TOKEN]
    said = [cli("run", "--jax", jax, *BUILD, *command, code=1), cli("report", 1), cli("show", 1, "--json")]
    said.append(cli("plan", "--jax", jax, *BUILD, "--json", *command))
    assert "ERROR: *** *** *** *** *** https://***@host/x" in said[1].stdout
    stored = [file.read_text() for file in (home.runs / "1").iterdir()]
    for text in [*stored, *(done.stdout + done.stderr for done in said)]:
        assert "sesame" not in text and HUB_TOKEN not in text
