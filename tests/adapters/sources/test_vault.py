import shutil

import pytest

from tests.support.command_line import need
from tests.support.repos import Repo, diff, git
from workbench.adapters.sources.patches import apply_patch, cherry_pick
from workbench.adapters.sources.repository import Repository
from workbench.adapters.sources.source import Source
from workbench.adapters.sources.vault import Vault
from workbench.base.errors import BadInput

LINES = "".join(f"line {number}\n" for number in range(20))


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "my xlä", {"a.cc": "old\n", "b.cc": LINES, "dir/c.cc": "c\n", ".gitignore": "*.o\n"})


@pytest.fixture
def vault(home):
    return Vault(home)


def snapshot(vault, repo):
    clone = Repository(repo.path)
    return Source(str(repo), repo.head, vault.snapshot(clone), path=str(repo), objects=clone.objects)


def test_a_snapshot_has_the_edits_changes_nothing_and_outlives_the_checkout(vault, repo, tmp_path):
    repo.git("gc", "-q")
    assert snapshot(vault, repo).tree == repo.git("rev-parse", "HEAD^{tree}")
    repo.write({"a.cc": "new\n", "dir/c.cc": None, "nëw file.h": "h\n", "junk.o": "", "forced.o": "f"})
    repo.git("add", "-f", "forced.o")
    before, source = repo.fingerprint(), snapshot(vault, repo)
    vault.keep(source, "refs/runs/1/xla")
    assert repo.fingerprint() == before

    shutil.rmtree(repo.path)
    vault.check_out(source, work := tmp_path / "work")
    assert {path.name for path in work.iterdir()} == {".git", ".gitignore", "a.cc", "b.cc", "nëw file.h", "forced.o"}
    assert (work / "a.cc").read_text() == "new\n"
    assert git(work, "rev-parse", "HEAD") == source.commit


def test_a_file_that_is_no_longer_there_leaves_the_snapshot(vault, repo):
    clean = snapshot(vault, repo).tree
    repo.write({"extra": ""})
    assert snapshot(vault, repo).tree != clean
    repo.write({"extra": None})
    assert snapshot(vault, repo).tree == clean


def test_a_sparse_checkout_is_taken_whole(vault, repo):
    repo.git("sparse-checkout", "set", "elsewhere")
    assert not (repo.path / "dir").exists()
    assert snapshot(vault, repo).tree == repo.git("rev-parse", "HEAD^{tree}")


def test_a_checkout_touches_only_what_changed_and_clears_leftovers(vault, repo, tmp_path):
    work = tmp_path / "work"

    def check_out():
        vault.keep(source := snapshot(vault, repo), "refs/runs/1/xla")
        vault.check_out(source, work)
        return {name: (work / name).stat().st_ctime_ns for name in ("a.cc", "b.cc")}

    first = check_out()
    Repo(work).write({"build/lib/stale.py": "", "bazel-bin/kept": "", "dir/c.cc": "tampered"})
    repo.write({"a.cc": "new\n"})
    second = check_out()
    assert second["a.cc"] != first["a.cc"]
    assert second["b.cc"] == first["b.cc"]
    assert [(work / name).exists() for name in ("build", "bazel-bin/kept")] == [False, True]
    assert (work / "dir/c.cc").read_text() == "c\n"


def test_a_clone_that_lacks_a_file_is_named(vault, repo):
    blob = repo.git("rev-parse", "HEAD:a.cc")
    (repo.path / ".git/objects" / blob[:2] / blob[2:]).unlink()
    source = Source(str(repo), repo.head, repo.git("rev-parse", "HEAD^{tree}"), objects=Repository(repo.path).objects)
    with pytest.raises(BadInput, match=r"lacks the contents of a\.cc"):
        vault.keep(source, "refs/runs/1/xla")


def test_a_patch_is_applied_already_present_or_in_conflict(vault, repo):
    patch = diff("a.cc", "old", "new").encode()
    applied = apply_patch(vault, snapshot(vault, repo), patch)
    assert applied.state == "applied"
    assert vault.tree(applied.source).read("a.cc") == "new\n"
    assert applied.source.edited
    assert apply_patch(vault, applied.source, patch).state == "already present"

    half_fits = (diff("dir/c.cc", "c", "d") + diff("a.cc", "other", "x")).encode()
    refused = apply_patch(vault, applied.source, half_fits)
    assert refused.source == applied.source
    assert refused.state == "in conflict"
    assert refused.conflicts == ["a.cc"]


def test_a_patch_that_only_gnu_patch_takes(vault, repo):
    need("patch")
    loose = b"--- a/b.cc\n+++ b/b.cc\n@@ -4,5 +4,6 @@\n stale context\n line 4\n line 5\n+added\n line 6\n line 7\n"
    patched = apply_patch(vault, snapshot(vault, repo), loose)
    assert "line 5\nadded\nline 6" in vault.tree(patched.source).read("b.cc")
    assert apply_patch(vault, patched.source, loose).state == "already present"


def test_a_patch_can_add_rename_and_remove_files(vault, repo):
    base = snapshot(vault, repo)
    repo.git("mv", "b.cc", "moved.cc")
    repo.commit("Change", {"a.cc": None, "nëw.h": "h\n"})
    patch = Repository(repo.path).run("diff", "HEAD~", "HEAD")
    assert apply_patch(vault, base, patch).source.tree == repo.git("rev-parse", "HEAD^{tree}")


def test_a_cherry_pick_merges_and_names_its_conflicts(vault, repo):
    repo.git("switch", "-qc", "side")
    pick = repo.commit("Fix", {"b.cc": LINES.replace("line 1\n", "fixed\n"), "new.cc": "n\n"})
    clash = repo.commit("Clash", {"a.cc": "theirs\n", "dir/c.cc": "fine\n"})
    repo.git("switch", "-q", "main")
    repo.commit("Ours", {"b.cc": LINES.replace("line 18", "ours"), "a.cc": "ours\n"})
    source, holder = snapshot(vault, repo), Repository(repo.path)

    picked = cherry_pick(vault, source, holder, pick).source
    assert vault.tree(picked).read("b.cc") == LINES.replace("line 1\n", "fixed\n").replace("line 18", "ours")
    assert cherry_pick(vault, picked, holder, pick).state == "already present"
    refused = cherry_pick(vault, picked, holder, clash)
    assert refused.source == picked
    assert refused.state == "in conflict"
    assert refused.conflicts == ["a.cc"]


@pytest.mark.parametrize("is_submodule", [True, False])
def test_a_repository_inside_the_checkout_is_taken_as_it_stands(vault, repo, tmp_path, is_submodule):
    inner = Repo(repo.path / "third_party/llvm", {"l.cc": "old", ".gitignore": "*.o\n"})
    deeper = Repo(inner.path / "deeper", {"d.cc": "old"})
    if is_submodule:
        repo.commit("Add the submodule")
    first = snapshot(vault, repo)
    inner.write({"l.cc": "new", "junk.o": ""})
    deeper.write({"d.cc": "newer"})
    before, second = repo.fingerprint(), snapshot(vault, repo)
    assert second.tree != first.tree
    assert repo.fingerprint() == before

    vault.keep(second, "refs/runs/1/xla")
    vault.check_out(second, work := tmp_path / "work")
    copied = {path.name: path.read_text() for path in (work / "third_party").rglob("*") if path.is_file()}
    assert copied == {"l.cc": "new", "d.cc": "newer", ".gitignore": "*.o\n"}


def test_a_submodule_that_is_not_checked_out_is_no_edit(vault, repo):
    inner = Repo(repo.path / "llvm", {"l.cc": ""})
    repo.commit("Add the submodule")
    snapshot(vault, repo)
    shutil.rmtree(inner.path)
    inner.path.mkdir()
    assert snapshot(vault, repo).tree == repo.git("rev-parse", "HEAD^{tree}")


def test_bazels_lock_file_outlives_a_checkout_unless_it_is_cut_short(vault, repo, tmp_path):
    vault.keep(source := snapshot(vault, repo), "refs/runs/1/jax")
    vault.check_out(source, work := tmp_path / "work")
    locks = {"MODULE.bazel.lock": "{}", "dir/MODULE.bazel.lock": "{}", "other/MODULE.bazel.lock": '{"lockFile'}
    Repo(work).write(locks)
    vault.check_out(source, work)
    assert [(work / name).exists() for name in locks] == [True, True, False]
