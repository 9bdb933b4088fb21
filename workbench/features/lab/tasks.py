"""What the lab does with a module that shows a fault. Each task adds to the session's findings as it goes."""

from workbench.base.errors import Cancelled, WorkbenchError
from workbench.base.text import counted
from workbench.engine.planning.machine import Machine
from workbench.engine.records.module_result import ModuleVerdict
from workbench.engine.records.plan import Plan
from workbench.features.lab.blame import Blamer
from workbench.features.lab.bundle import write_bundle
from workbench.features.lab.first_nan import find_first_nan
from workbench.features.lab.model import ReleaseVerdict, Shrunk
from workbench.features.lab.other_builds import installed, is_own_build, missing_wheels, obtain_wheels, plan_other_build
from workbench.features.lab.outcomes import Outcome
from workbench.features.lab.privacy import anonymous_forms
from workbench.features.lab.programs import Program
from workbench.features.lab.session import Session
from workbench.features.lab.shrinker import Shrinker
from workbench.features.lab.trials import Trials
from workbench.features.wheels.published import published_releases


def shrink(session: Session) -> Program:
    session.begin("Shrinking")
    before = session.program.size
    began = session.trials.seconds
    shrunk = Shrunk(before, before, 0, session.keep(session.program, "smallest"))
    session.findings.shrunk = shrunk
    saved = session.program

    def on_progress(shrinker: Shrinker) -> None:
        nonlocal saved
        shrunk.trials, shrunk.shape_trials = shrinker.trials, shrinker.shape_trials
        shrunk.seconds = round(session.trials.seconds - began, 3)
        progress = f"{counted(shrinker.smallest.size, 'instruction')} after {counted(shrunk.trials, 'trial')}"
        if shrinker.smallest.size != shrunk.after:
            session.context.console.say(f"  {progress}")
        if shrinker.smallest is not saved:
            if shrinker.smallest.suffix != saved.suffix:
                (session.folder / f"smallest{saved.suffix}").unlink()
            saved = shrinker.smallest
            shrunk.after, shrunk.file = saved.size, session.keep(saved, "smallest")
        session.show("Shrinking its shapes" if shrunk.shape_trials else f"Shrinking: {progress}")

    shrinker = Shrinker(session.trials, session.program, session.flags, session.outcome, on_progress)
    shrinker.shrink()
    if shrinker.obstacle:
        session.note(shrinker.obstacle)
    return shrinker.smallest


def blame(session: Session, program: Program | None = None) -> Blamer:
    blamer = Blamer(session.trials, program or session.program, session.flags, session.outcome, session.begin)
    blamer.find(session.folder / "passes")
    session.findings.blame = blamer.blame
    return blamer


def first_nan(session: Session) -> None:
    session.begin("Testing each instruction's result")
    session.findings.nan = find_first_nan(session.trials, session.program, session.flags)


def triage(session: Session) -> None:
    if session.outcome.verdict == ModuleVerdict.NAN:
        first_nan(session)
    smallest = _without_names(session, shrink(session))
    blamer = blame(session, smallest)
    session.begin("Trying each way round on the whole module")
    blamer.blame.cures_whole = blamer.cures_among(blamer.blame.cures, session.program)
    flags = blamer.blame.flags
    if session.options.releases:
        _try_releases(session, smallest, flags)
    session.begin("Writing the report")
    session.findings.report = str(write_bundle(session, smallest, flags))


def _without_names(session: Session, program: Program) -> Program:
    """Return the first form of the module that tells nothing of the user's code and still has the fault."""
    for form in anonymous_forms(program):
        loaded = session.trials.load(form.text)
        if isinstance(loaded, Program) and session.trials.replay(loaded, session.flags).is_same_fault(session.outcome):
            assert session.findings.shrunk is not None
            session.findings.shrunk.after = loaded.size
            session.findings.shrunk.file = session.keep(loaded, "smallest")
            session.is_anonymous = True
            return loaded
    session.note("The fault is gone once the module's names are replaced, so they are all still in it.")
    return program


def _try_releases(session: Session, program: Program, flags: list[str]) -> None:
    """A release that can't be had is noted, and costs the report nothing else."""
    context = session.context
    session.begin("Asking the index for the newest releases")
    try:
        rocm_major = Machine(context.home, session.recipe).rocm_major
        versions = published_releases(session.recipe, rocm_major)[-session.options.releases :]
    except WorkbenchError as error:
        session.note(f"No release was tried: {error.message}")
        return
    plans: dict[str, Plan | WorkbenchError] = {}
    for version in versions:
        try:
            plans[version] = plan = plan_other_build(context, version)
            missing = ", ".join(missing_wheels(context, plan))
            context.console.say(f"  {version}: {f'downloads {missing}' if missing else 'is stored'}")
        except WorkbenchError as error:
            plans[version] = error
    for version, planned in plans.items():
        session.begin(f"Trying release {version}")
        try:
            if isinstance(planned, WorkbenchError):
                raise planned
            verdict = _verdict_of(version, _replay_on(session, planned, program, flags), session.outcome)
        except Cancelled:
            raise
        except WorkbenchError as error:
            verdict = ReleaseVerdict(version, ModuleVerdict.UNSUPPORTED, None, error.message)
        session.findings.releases.append(verdict)


def _replay_on(session: Session, plan: Plan, program: Program, flags: list[str]) -> Outcome:
    own = session.trials
    wheels = obtain_wheels(session.context, plan)
    if is_own_build(session.context, plan, wheels):
        return own.replay(program, flags)
    version = str(wheels[0].name.version)
    # A build is never its own reference.
    references = [reference for reference in own.references if reference.name != version]
    with installed(session.context, plan, wheels) as build:
        trials = Trials(session.recipe, build.replayer, build.replaying.lanes, own.scratch, references, own.target)
        return trials.replay(program, flags)


def _verdict_of(version: str, outcome: Outcome, fault: Outcome) -> ReleaseVerdict:
    if outcome.cures(fault):
        return ReleaseVerdict(version, outcome.verdict, False)
    if outcome.is_same_fault(fault):
        return ReleaseVerdict(version, outcome.verdict, True)
    return ReleaseVerdict(version, outcome.verdict, None, outcome.detail or "It ran, and was not compared.")
