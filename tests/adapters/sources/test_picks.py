"""Cherry-picks of pull requests and ranges, and of files that have moved."""

import pytest

from tests.support.planning import messages, plan_for
from tests.support.repos import Repo, git, jax_files
from workbench.adapters.sources.vault import Vault
from workbench.base.errors import BadInput

LINES = "".join(f"line {number}\n" for number in range(20))


@pytest.fixture
def xla(tmp_path):
    """Its request 9 has three commits, and main has moved on."""
    xla = Repo(tmp_path / "xla", {"gpu/a.cc": LINES, "gpu/b.cc": "b\n", "other.cc": "other\n"})
    open_request(xla, "main")
    xla.commit("Later", {"other.cc": "later\n"})
    return xla


def open_request(xla, target):
    xla.git("switch", "-q", "--detach", target)
    for name in ("one", "two", "three"):
        xla.commit(name, {name: name, "gpu/a.cc": LINES.replace("line 3", name)})
    xla.git("update-ref", "refs/pull/9/head", "HEAD")
    xla.git("switch", "-q", "main")


@pytest.fixture
def pick(home, tmp_path, machine, xla):
    jax = Repo(tmp_path / "jax", jax_files(pin=xla.head))

    def pick(what, onto=f"{xla}@main"):
        plan = plan_for(home, jax=jax, xla=onto, build="pjrt", until="build", cherry_pick=[f"xla:{what}"])
        tree = Vault(home).tree(plan.sources["xla"])
        return {path: tree.read(path) for path in tree.entries}, messages(plan, "patches")

    return pick


WHOLE = {"one": "one", "two": "two", "three": "three", "gpu/a.cc": LINES.replace("line 3", "three")}
EXPECTED = WHOLE | {"gpu/b.cc": "b\n", "other.cc": "later\n"}


@pytest.mark.parametrize("what", ["{xla}@pr/9", "pr/9", "file://{xla}@pr/9", "main..pr/9", "{xla}@main~..pr/9"])
def test_every_commit_is_taken_and_the_users_clone_is_not_touched(xla, pick, what):
    xla.git("branch", "the-requests-own", "refs/pull/9/head")
    xla.git("gc", "-q")
    before = xla.fingerprint()
    files, said = pick(what.format(xla=xla))
    assert files == EXPECTED
    assert said.startswith("ok: The series")
    assert "(3 commits" in said
    assert xla.fingerprint() == before


def test_a_range_leaves_out_its_start(xla, pick):
    first, _, last = (xla.commit(name, {name: ""}) for name in ("x", "y", "z"))
    files, _ = pick(f"{first}..{last}", onto=f"{xla}@{first}^")
    assert files.keys() & {"x", "y", "z"} == {"y", "z"}


@pytest.mark.parametrize(
    ("what", "expected"),
    [("main..main~", "has no commits"), ("main...pr/9", "no range"), ("main..", "no range"), ("mian..pr/9", "main")],
)
def test_a_bad_range_is_refused(pick, what, expected):
    with pytest.raises(BadInput, match=expected):
        pick(what)


def test_a_request_for_another_branch_comes_without_that_branch(xla, pick):
    xla.git("switch", "-qc", "release", "main~")
    xla.commit("Only for the release", {"release-only": ""})
    open_request(xla, "release")
    files, said = pick("pr/9")
    assert files == EXPECTED
    assert "warning:" in said
    assert "the branch release is left out: 1 more" in said
    # With GitHub's trial merge, nothing has to be guessed, even where a branch holds a part of the request.
    trial = xla.git("commit-tree", "-m", "Trial", "-p", "release", "-p", "refs/pull/9/head", "release^{tree}")
    xla.git("update-ref", "refs/pull/9/merge", trial)
    xla.git("branch", "part", "refs/pull/9/head~")
    files, said = pick(f"file://{xla}@pr/9")
    assert files == EXPECTED
    assert "warning:" not in said


@pytest.mark.parametrize("how", ["--no-ff", "--squash"])
def test_a_merged_request_is_present_in_main_and_still_goes_whole_on_an_older_commit(xla, pick, how):
    older = xla.head
    xla.commit("Unrelated", {"unrelated": ""})
    xla.git("merge", "-q", "--no-commit", how, "refs/pull/9/head")
    xla.commit("Merge")
    assert "already present" in pick("pr/9")[1]
    assert pick("pr/9", onto=f"{xla}@{older}")[0] == EXPECTED


def test_a_request_that_merged_main_keeps_its_resolution_and_brings_none_of_main(xla, pick):
    older = xla.head
    xla.commit("Unrelated", {"unrelated": ""})
    xla.git("switch", "-q", "--detach", "refs/pull/9/head")
    xla.git("merge", "-q", "--no-commit", "main")
    xla.git("update-ref", "refs/pull/9/head", xla.commit("Merge main", {"two": "resolved"}))
    assert pick("pr/9", onto=f"{xla}@{older}")[0] == EXPECTED | {"two": "resolved"}


def test_a_request_that_is_partly_there_is_completed(xla, pick):
    xla.git("cherry-pick", "refs/pull/9/head~2")
    assert pick("pr/9")[0] == EXPECTED


def test_a_request_at_the_tip_of_a_forks_main_is_all_that_the_source_lacks(tmp_path, xla, pick):
    git(tmp_path, "clone", "-q", "--mirror", xla.path, "fork.git")
    git(tmp_path / "fork.git", "update-ref", "refs/heads/main", "refs/pull/9/head")
    files, said = pick(f"{tmp_path}/fork.git@pr/9")
    assert files == EXPECTED
    assert "Nothing says where" in said


def test_changes_follow_a_file_and_a_folder_that_have_moved(xla, pick):
    xla.git("switch", "-qc", "fix")
    xla.commit("Fix", {"gpu/a.cc": LINES.replace("line 3", "fixed"), 'gpu/nëw "one".cc': "new\r\n", "other.cc": None})
    xla.git("switch", "-q", "main")
    xla.git("mv", "gpu", "backends")
    xla.commit("Move", {"backends/a.cc": LINES + "more\n", ".gitattributes": "* text=auto\n"})
    files, _ = pick("fix")
    assert files == {
        ".gitattributes": "* text=auto\n",
        "backends/a.cc": LINES.replace("line 3", "fixed") + "more\n",
        "backends/b.cc": "b\n",
        'backends/nëw "one".cc': "new\r\n",
    }


def test_a_new_file_stays_in_a_folder_that_only_a_part_has_left(xla, pick):
    xla.git("switch", "-qc", "fix")
    xla.commit("Fix", {"gpu/new.cc": "new\n"})
    xla.git("switch", "-q", "main")
    xla.commit("Move one", {"gpu/a.cc": None, "backends/a.cc": LINES})
    assert pick("fix")[0].keys() == {"gpu/new.cc", "gpu/b.cc", "backends/a.cc", "other.cc"}


def test_a_conflict_names_its_file(xla, pick):
    xla.commit("Clash", {"gpu/a.cc": LINES.replace("line 3", "ours")})
    with pytest.raises(BadInput, match=r"3 commits.* conflicts with xla \w+ in gpu/a.cc"):
        pick("pr/9")


def test_a_shallow_clones_oldest_commit_is_not_taken_for_the_whole_tree(tmp_path, xla, pick):
    git(tmp_path, "clone", "-q", "--depth=1", f"file://{xla}", "shallow")
    with pytest.raises(BadInput, match="lacks the parent"):
        pick(f"{tmp_path}/shallow@main", onto=f"{xla}@main~")
