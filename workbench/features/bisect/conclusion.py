"""How a search ends: with its answer, or with an end that is not as the user said."""

from workbench.adapters.sources.remotes import find_revision
from workbench.adapters.sources.spec import parse_source
from workbench.base.errors import WorkbenchError
from workbench.base.settings import Home
from workbench.features.bisect.evidence import Side
from workbench.features.bisect.model import Bisection
from workbench.features.bisect.moves import Move
from workbench.features.bisect.points import Change, Point
from workbench.features.bisect.releases import commit_of_release
from workbench.features.bisect.verdicts import failure_of


def note_answer(home: Home, bisection: Bisection, answer: Move) -> None:
    """Write the candidates into the bisection, and the culprit if there is only one."""
    if bisection.releases:
        _note_releases(home, bisection, answer)
        return
    bisection.candidates = [*answer.candidates, *_fork_commits_on_one_side(bisection, answer)]
    if len(bisection.candidates) != 1:
        return
    culprit = bisection.candidates[0]
    bisection.culprit = culprit
    repository, _ = find_revision(home, culprit.repo, culprit.commit)
    subject = repository.text("show", "--no-patch", "--no-show-signature", "--format=%s", culprit.commit)
    bisection.culprit_subject = subject


def _note_releases(home: Home, bisection: Bisection, answer: Move) -> None:
    old, new = (commit_of_release(home, end.jax.version, bisection.trials_of(end)[-1].run) for end in answer.bounds)
    bisection.last_releases = (old, new)
    bisection.candidates = [*answer.candidates[:-1], new]
    if len(bisection.candidates) == 1:
        bisection.culprit = new


def _fork_commits_on_one_side(bisection: Bisection, answer: Move) -> list[Change]:
    """Return the fork's commits that applied at only one of the two bounds, since they may be the cause too."""
    old, new = answer.bounds
    dropped_at_old = _dropped_at(bisection, old)
    dropped_at_new = _dropped_at(bisection, new)
    already_named = {change.commit for change in answer.candidates}
    changes = []
    for entry in sorted(dropped_at_old ^ dropped_at_new):
        source, _, commit = entry.partition(":")
        if commit in already_named:
            continue
        repo = old.xla.repo if source != "jax" and old.xla else old.jax.repo
        changes.append(Change(source, parse_source(commit).ref or commit, repo, is_lost=entry in dropped_at_new))
    return changes


def _dropped_at(bisection: Bisection, point: Point) -> set[str]:
    return {entry for trial in bisection.trials_of(point) for entry in trial.dropped_commits}


def wrong_end_error(bisection: Bisection, move: Move) -> WorkbenchError:
    """Return the error that says what is wrong with the end that the move names."""
    assert move.point is not None
    is_good_end = move.point == bisection.good_end
    last = bisection.trials_of(move.point)[-1]
    end = f"The {'good' if is_good_end else 'bad'} end ({move.point.label()})"
    see = f"See: workbench show {last.run}"
    if move.side == Side.SKIP:
        usual_reason = "it gave no number" if bisection.options.metric else "it lacks the failing test"
        reason = last.describe() or usual_reason
        return WorkbenchError(f"{end} can't be judged: {reason}.", f"Choose another end. {see}")
    if bisection.options.metric:
        message = "The two ends can't be told apart by this number."
        return WorkbenchError(message, "Measure more steps, or check the ends.")
    if is_good_end:
        return WorkbenchError(f"{end} fails too.", f"Choose another end. {see}")
    message = f"{end} does not fail again." if failure_of(bisection) else f"{end} does not fail."
    return WorkbenchError(message, f"For a rare failure, raise --repeats. {see}")
