import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from workbench.base import redaction
from workbench.base.errors import BadInput, WorkbenchError
from workbench.base.process import Step
from workbench.base.redaction import without_credentials
from workbench.base.settings import SHELL_SAFE, Home, is_on_network, parse_size
from workbench.base.storage import Stored, load, load_to_change, remove_tree
from workbench.base.text import colours_only, plain
from workbench.base.typed_files import decode_text


@given(st.text(st.sampled_from("\x1b[]m01;a\x07\x9b\r\n\\H")))
def test_no_terminal_control_survives(text):
    assert not re.search(r"[\x00-\x09\x0b-\x1f\x9b]", plain(text))
    assert re.sub(r"\x1b\[[0-9;]*m", "", colours_only(text)) == plain(text)


def test_credentials_in_urls_are_hidden():
    assert without_credentials("at https://me:s3@host/a?x=1&token=abc ok") == "at https://***@host/a?x=1&token=*** ok"
    assert without_credentials("ssh://git@host/a@main") == "ssh://git@host/a@main"


def test_a_damaged_record_reads_as_missing_and_a_newer_one_is_refused(tmp_path):
    (tmp_path / "half").write_text('{"format": ')
    (tmp_path / "newer").write_text('{"format": 99}')
    assert load(tmp_path / "half", Stored) is None
    with pytest.raises(WorkbenchError, match="newer workbench"):
        load_to_change(tmp_path / "newer", Stored)


def test_an_isolated_step_sees_only_what_can_not_change_a_wheel(monkeypatch):
    for name in ("JAXCI_XLA_GIT_DIR", "CC", "JAX_NIGHTLY", "https_proxy"):
        monkeypatch.setenv(name, "x")
    seen = Step("build", "/", [], {"PATH": "/bin"}, isolated=True).environment()
    assert seen["PATH"] == "/bin"
    assert seen["https_proxy"] == "x"
    assert not {"JAXCI_XLA_GIT_DIR", "CC", "JAX_NIGHTLY"} & set(seen)


def test_sizes():
    assert [parse_size(text) for text in ("200 GB", "1.5g", "2MiB", "0")] == [200 * 10**9, 15 * 10**8, 2**21, 0]
    with pytest.raises(BadInput):
        parse_size("lots")


def test_nfs_is_known_by_the_innermost_mount(tmp_path, monkeypatch):
    mounts = ["a / ext4", "b /nas autofs", "c /nas nfs4", "d /nas/fast xfs", r"e /team\040share cifs"]
    (tmp_path / "self").mkdir()
    (tmp_path / "self/mounts").write_text("".join(f"{mount} rw 0 0\n" for mount in mounts))
    monkeypatch.setattr("psutil.PROCFS_PATH", str(tmp_path))
    assert is_on_network(Path("/nas/me"))
    assert is_on_network(Path("/team share/me"))
    assert not is_on_network(Path("/nas/fast/me"))
    assert not is_on_network(Path("/nasty"))


def test_builds_move_to_a_local_disk_from_nfs_and_from_a_path_with_spaces(tmp_path, monkeypatch):
    assert Home(tmp_path).build == tmp_path / "cache/build"
    assert SHELL_SAFE.fullmatch(str(Home(tmp_path / "my home").build))
    monkeypatch.setattr("workbench.base.settings.is_on_network", lambda _path: True)
    assert Home(tmp_path).build.is_relative_to("/var/tmp")


def test_settings_name_their_mistakes(tmp_path):
    (tmp_path / "settings.toml").write_text('build-dir = "fast"\n')
    assert Home(tmp_path).build == tmp_path / "fast"
    (tmp_path / "settings.toml").write_text('\nsize_limt = "1GB"\n')
    with pytest.raises(BadInput, match=r"line 2.*\nDid you mean size_limit"):
        _ = Home(tmp_path).settings


def test_without_a_home_xdg_rules(tmp_path, monkeypatch):
    monkeypatch.delenv("WORKBENCH_HOME")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    assert Home().runs == tmp_path / "workbench/runs"


@pytest.mark.parametrize(
    ("word", "shown"),
    [
        ("HF_TOKEN=abc", "HF_TOKEN=***"),
        ("hf_access_token=a-long-value", "hf_access_token=***"),
        ("--action_env=AWS_SECRET_ACCESS_KEY=an'other-value", "--action_env=AWS_SECRET_ACCESS_KEY=***"),
        *(
            (word, word)
            for word in ("eos_token_id=200000", "TOKENIZERS_PARALLELISM=no", "MAX_TOKEN=512", "SSH_KEY=/dev/null")
        ),
    ],
)
def test_what_counts_as_a_secret(word, shown, monkeypatch):
    monkeypatch.setattr(redaction, "_replacements", {})
    redaction.note_secrets([word])
    assert redaction.without_secrets(word) == shown
    assert redaction.public_json([word]) == f'["{shown}"]'.encode()


def test_read_only_folders_are_removed_and_what_a_link_leads_to_is_not(tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir(mode=0o500)
    top = tmp_path / "output-base"
    (top / "external").mkdir(parents=True)
    (top / "external/file").touch()
    (top / "external/link").symlink_to(outside)
    (top / "external").chmod(0o500)
    top.chmod(0o500)
    remove_tree(top)
    assert not top.exists()
    assert outside.stat().st_mode & 0o777 == 0o500


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_one_call_decodes_what_any_editor_saves(encoding):
    assert decode_text(Path("fix.patch"), "--- café".encode(encoding), errors="surrogateescape") == "--- café"


def test_bytes_that_are_no_text_can_be_kept_but_half_a_character_of_utf_16_is_refused():
    latin = "--- café".encode("latin-1")
    assert decode_text(Path("fix.patch"), latin, errors="surrogateescape").encode(errors="surrogateescape") == latin
    with pytest.raises(BadInput, match="not UTF-8 text"):
        decode_text(Path("fix.patch"), "--- a".encode("utf-16")[:-1], errors="surrogateescape")
