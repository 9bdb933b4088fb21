import shutil
import time

import pytest
import watchfiles

from tests.support.repos import Repo
from workbench.adapters.sources import watcher as watcher_module
from workbench.adapters.sources.repository import Repository
from workbench.adapters.sources.vault import Vault
from workbench.adapters.sources.watcher import CheckoutWatcher


class CountingVault(Vault):
    snapshots = 0

    def snapshot(self, checkout):
        self.snapshots += 1
        return super().snapshot(checkout)


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "my xlä", {"a.cc": "a\n", "dir/b.cc": "b\n", ".gitignore": "*.o\n/out/\n/bazel-*\n"})


@pytest.fixture
def vault(home):
    return CountingVault(home)


def watching(vault, repo):
    watcher = CheckoutWatcher(vault, [Repository(repo.path)])
    assert watcher.has_changed()
    return watcher


def notices(watcher, seconds=10):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        if watcher.has_changed():
            return True
        time.sleep(0.02)
    return False


def test_ignored_files_bazels_outputs_and_gits_own_files_take_no_snapshot(vault, repo, tmp_path):
    (tmp_path / "outputs").mkdir()
    (repo.path / "bazel-out").symlink_to(tmp_path / "outputs")
    repo.write({"out/old.cc": ""})
    watcher = watching(vault, repo)
    repo.write({"dir/b.o": "", "out/deep/new.cc": "", "bazel-out/made.cc": "", ".git/FETCH_HEAD": ""})
    (repo.path / "bazel-bin").symlink_to(tmp_path / "outputs")
    repo.git("branch", "other")
    assert not notices(watcher, 0.3)
    assert vault.snapshots == 1


def test_the_snapshot_decides_whether_a_save_changed_anything(vault, repo):
    watcher = watching(vault, repo)
    repo.write({"dir/b.cc": "b\n"})
    assert not notices(watcher, 0.3)
    assert vault.snapshots > 1
    repo.write({"dir/b.cc": "c\n"})
    assert notices(watcher)


def test_folders_that_are_made_or_made_again_are_watched(vault, repo):
    watcher = watching(vault, repo)
    for text in ("one", "two"):
        repo.write({"new/deep/c.cc": text})
        assert notices(watcher)
    shutil.rmtree(repo.path / "new")
    for text in ("three", "four"):
        repo.write({"new/deep/c.cc": text})
        assert notices(watcher)


def test_a_branch_switch_and_a_commit_of_an_ignored_file_are_noticed(vault, repo):
    repo.git("checkout", "-q", "-b", "other")
    repo.commit("Other", {"a.cc": "other\n"})
    repo.write({"out/forced.cc": "1"})
    watcher = watching(vault, repo)
    repo.git("checkout", "-q", "main")
    assert notices(watcher)
    repo.git("add", "-f", "out/forced.cc")
    repo.commit("Force")
    assert notices(watcher)
    repo.write({"out/forced.cc": "2"})
    assert notices(watcher)


def test_a_file_that_is_no_longer_ignored_is_watched(vault, repo):
    watcher = watching(vault, repo)
    repo.write({"a.o": "1", "out/c.cc": "1"})
    assert not notices(watcher, 0.1)
    for files in ({".gitignore": ""}, {"a.o": "2"}, {"out/c.cc": "2"}):
        repo.write(files)
        assert notices(watcher)


def test_a_nested_clone_is_watched_by_its_own_ignore_rules(vault, repo):
    nested = Repo(repo.path / "nested", {"dir/c.o": "1"})
    watcher = watching(vault, repo)
    nested.write({"dir/new.o": "2"})
    assert notices(watcher)


def test_names_that_are_not_utf8(vault, repo):
    watcher = watching(vault, repo)
    for files in ({"\udcff.cc": "1"}, {"\udcff/c.cc": "1"}, {"\udcff/c.cc": "2"}):
        repo.write(files)
        assert notices(watcher)


def test_it_polls_when_no_inotify_watch_is_left(vault, repo, monkeypatch):
    def refuse(*paths, **options):
        raise OSError("OS file watch limit reached.")
        yield

    monkeypatch.setattr(watchfiles, "watch", refuse)
    watcher = watching(vault, repo)
    repo.write({"a.cc": "new\n"})
    assert notices(watcher)


def test_it_polls_for_another_machines_saves_on_a_network_filesystem(vault, repo, tmp_path, monkeypatch):
    monkeypatch.setattr(watcher_module, "is_on_network", lambda path: True)
    # A write through a hard link in another folder sends the checkout no event, like a write on another machine.
    (tmp_path / "elsewhere").hardlink_to(repo.path / "a.cc")
    watcher = watching(vault, repo)
    (tmp_path / "elsewhere").write_text("new\n")
    assert notices(watcher)
