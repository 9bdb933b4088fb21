import shutil

import pytest

from tests.support.repos import PIN, Repo, jax_files, pin_file
from tests.support.stand_ins import serve
from workbench.adapters.sources import history, remotes
from workbench.adapters.sources.repository import Repository
from workbench.base.errors import BadInput


@pytest.fixture
def upstream(tmp_path):
    repo = Repo(tmp_path / "up/jax", jax_files())
    repo.git("tag", "jax-v0.10.2")
    repo.git("update-ref", "refs/pull/7/head", repo.commit("A pull request"))
    repo.git("reset", "-q", "--hard", "HEAD~")
    repo.commit("Move [the] pin\n\nfor a reason", {"third_party/xla/workspace.bzl": pin_file("ROCm/xla", "c" * 40)})
    return repo


def test_commits_show_their_pins(cli, upstream):
    listed = cli.json("commits", upstream)
    assert [entry["xla"] for entry in listed] == [
        {"repo": "ROCm/xla", "commit": "c" * 40},
        {"repo": "openxla/xla", "commit": PIN},
    ]
    assert set(listed[0]) == {"commit", "date", "author", "subject", "tags", "xla"}
    assert [entry["subject"] for entry in cli.json("commits", upstream, "--grep", "[THE]")] == ["Move [the] pin"]
    assert cli.json("commits", f"{upstream}@pr/7", "-n", 1)[0]["subject"] == "A pull request"
    assert {ref["name"] for ref in cli.json("commits", upstream, "--refs")} == {"main", "jax-v0.10.2", "pr/7"}
    assert "+urls" in cli("commits", upstream, "--diff").stdout


def test_a_subject_is_never_terminal_control(cli, upstream):
    upstream.commit("a\x1b]0;title\x07b\x1b[2Jc")
    assert " abc\n" in cli("commits", upstream).stdout


def test_a_url_is_cloned_with_progress_and_then_works_offline(home, upstream, monkeypatch):
    url, said = upstream.path.as_uri(), []
    assert remotes.find_revision(home, url, "HEAD", said.append)[1] == upstream.head
    assert any("100%" in message for message in said)
    assert remotes.locate(home, url).pull_requests() == [7]
    pull = remotes.find_revision(home, url, "pr/7")[1]

    monkeypatch.setattr(remotes, "FRESH_SECONDS", -1)
    newer = upstream.commit("Newer")
    assert remotes.find_revision(home, url, "main")[1] == newer
    shutil.rmtree(upstream.path)
    assert remotes.find_revision(home, url, "main", said.append)[1] == newer
    assert "as it was last fetched" in said[-1]
    assert remotes.find_revision(home, url, "pr/7")[1] == pull
    with pytest.raises(BadInput, match="Did you mean main"):
        remotes.find_revision(home, url, "mian")


def test_a_folder_that_was_given_like_a_ref_gets_its_spelling(home, upstream, monkeypatch):
    monkeypatch.chdir(upstream.path.parent)
    with pytest.raises(BadInput, match=r"write \./jax"):
        remotes.find_revision(home, str(upstream.path), "jax")


def test_a_first_fetch_that_fails_can_be_tried_again_and_stores_no_token(home, upstream):
    with serve(upstream.path.parent) as url:
        address = url.replace("://", "://me:s3cret@") + "/jax/.git"
        with pytest.raises(remotes.Unreachable) as failure:
            remotes.find_revision(home, address, "main")
        upstream.git("update-server-info")
        assert remotes.find_revision(home, address, "main")[1] == upstream.head
    assert "s3cret" not in str(failure.value)
    assert not any(b"s3cret" in path.read_bytes() for path in home.repos.rglob("*") if path.is_file())


def test_a_pull_request_is_fetched_into_our_clone_and_not_the_users(home, upstream, tmp_path):
    upstream.git("clone", "-q", upstream.path.as_uri(), tmp_path / "mine")
    mine = Repo(tmp_path / "mine")
    before = mine.fingerprint()
    assert remotes.find_revision(home, str(mine), "pr/7")[1] == upstream.git("rev-parse", "refs/pull/7/head")
    assert mine.fingerprint() == before


def test_no_test_reaches_github_whatever_its_settings(upstream):
    assert upstream.git("ls-remote", "--get-url", "https://github.com/jax-ml/jax.git").startswith("file://")


def test_names_are_cloned_over_https(home):
    assert remotes.locate(home, "someone/jax").url == "https://github.com/someone/jax.git"


@pytest.mark.parametrize("ref", ["--output=x", "-h", "^main", "main..main"])
def test_a_ref_is_never_an_option(home, upstream, ref):
    with pytest.raises(BadInput):
        remotes.find_revision(home, str(upstream), ref)


def test_distance_from_the_pin(upstream):
    repository, pull = Repository(upstream.path), upstream.git("rev-parse", "refs/pull/7/head")
    assert history.distance_from_pin(repository, upstream.head, pull) == "1 ahead of and 1 behind the pin"
    assert "unknown distance" in history.distance_from_pin(repository, upstream.head, PIN)
