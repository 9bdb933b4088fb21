"""The last stage as compilations of MaxText's training step, each in a process of its own."""

import time
from pathlib import Path

import msgspec

from workbench.adapters.logs.finding import Finding
from workbench.adapters.offline.compiled import Memory
from workbench.base.errors import FailureKind, WorkbenchError
from workbench.base.process import Step
from workbench.base.storage import remove_tree, save
from workbench.engine.planning.debug_switches import as_xla_flags
from workbench.engine.runs.context import RunContext
from workbench.engine.runs.parts import WorkloadRunner
from workbench.features.command.stage import run_command
from workbench.features.lab.flags import split_flags
from workbench.features.maxtext.fit import contents, wording
from workbench.features.maxtext.fit.model import Answer, Card, CardFit, Fit, FitPlan, Request, Trial, fit_file
from workbench.features.maxtext.fit.refusal import refusal_error
from workbench.features.maxtext.fit.search import next_batch
from workbench.features.maxtext.install import install_maxtext
from workbench.features.maxtext.model import MaxTextPlan

_PROGRAM = "train_step"


class _TooLarge(WorkbenchError):
    says_all = True


class FitRunner(WorkloadRunner):
    def install(self) -> None:
        install_maxtext(self.context)

    def run(self) -> None:
        fit = _Fitting(self.context).fit_each_card()
        findings = [_too_large(fit, each) for each in fit.cards if not each.best.program.fits]
        if findings:
            self.context.record.findings.append(findings[0])
            raise _TooLarge(findings[0].cause, findings[0].fix, kind=FailureKind.TEST)


def _too_large(fit: Fit, found: CardFit) -> Finding:
    fraction = wording.fraction_that_fits(found, found.best)
    settings = {"set_env": [f"{fit.fraction_variable}={fraction:g}"]} if fraction else {}
    return Finding(
        "program-does-not-fit", None, wording.verdict(fit, found), wording.remedy(fit, found), settings=settings
    )


class _Fitting:
    def __init__(self, context: RunContext) -> None:
        question, maxtext = context.plan[FitPlan].fit, context.plan[MaxTextPlan].maxtext
        assert question is not None and maxtext is not None
        self._context = context
        self._question = question
        self._step = question.step.in_run(context.folder.path)
        self._scratch = context.folder.path / "compiling"
        self._flags = split_flags(self._step.env["XLA_FLAGS"])
        self._fit = Fit(
            maxtext=maxtext.title,
            hosts=question.hosts,
            gpus_per_host=question.gpus_per_host,
            fraction_variable=question.fraction_variable,
            xla_flags=[flag for flag in self._flags if not flag.startswith("--xla_dump_")],
            is_search=question.first_batch is not None,
        )

    def fit_each_card(self) -> Fit:
        # Until now it has the smoke test's program.
        self._context.record.compiled = None
        for card in self._question.cards:
            found = CardFit(card)
            if self._question.first_batch is None:
                self._note(found, self._compile(card, None))
            else:
                self._search(found, self._question.first_batch)
            # Only now, so that a search that is cut short gives no answer.
            self._context.record.compiled = [each.best.program for each in self._fit.cards]
        return self._fit

    def _search(self, found: CardFit, first_batch: int) -> None:
        tried: dict[int, Memory] = {}
        batch: int | None = first_batch
        while batch is not None:
            trial = self._compile(found.card, batch)
            self._note(found, trial)
            tried[batch] = trial.program.memory
            batch = next_batch(tried)

    def _note(self, found: CardFit, trial: Trial) -> None:
        if not found.trials:
            self._fit.cards.append(found)
        found.trials.append(trial)
        save(fit_file(self._context.folder), self._fit)
        self._context.console.say(f"{wording.trial_words(trial)}.")

    def _compile(self, card: Card, batch: int | None) -> Trial:
        """Compile with this batch, or else with that of the settings."""
        self._scratch.mkdir(exist_ok=True)
        began = time.monotonic()
        try:
            run_command(self._context, self._step_for(card, batch))
            # A compilation that fails stays in the record as a command, which the lab and gdb can take up.
            self._context.record.command = None
            return self._read_trial(card, time.monotonic() - began)
        finally:
            remove_tree(self._scratch)

    def _step_for(self, card: Card, batch: int | None) -> Step:
        flags = [*self._flags, "--xla_gpu_mock_custom_calls=true"]
        if self._dumps() == self._scratch:
            flags += [f"--xla_dump_to={self._scratch}", f"--xla_dump_hlo_module_re={_PROGRAM}"]
        request = Request(card.target, self._question.hosts, card.limit, str(self._scratch))
        variables = {"XLA_FLAGS": as_xla_flags(flags), "WORKBENCH_FIT": msgspec.json.encode(request).decode()}
        argv = [*self._step.argv, f"per_device_batch_size={batch}"] if batch else self._step.argv
        return msgspec.structs.replace(self._step, argv=argv, env=self._step.env | variables)

    def _dumps(self) -> Path:
        """Return where XLA dumps: where the user has asked it to, or else in a folder that is not kept."""
        folders = [flag.partition("=")[2] for flag in self._flags if flag.startswith("--xla_dump_to=")]
        return Path(self._step.cwd, folders[-1]) if folders else self._scratch

    def _read_trial(self, card: Card, seconds: float) -> Trial:
        answer = msgspec.json.decode((self._scratch / "answer.json").read_bytes(), type=Answer)
        if answer.figures is None or answer.training is None:
            raise refusal_error(answer.refusal, f"{self._fit.hosts}x{self._fit.gpus_per_host}")
        self._fit.jax = answer.jax
        self._fit.stood_in = answer.stood_in
        module = (self._scratch / "optimised.txt").read_text()
        program = answer.figures.against(card.limit, _PROGRAM)
        return Trial(
            program=msgspec.structs.replace(program, batch=answer.training.batch),
            training=answer.training,
            seconds=round(seconds, 1),
            host_bytes=answer.host_bytes,
            buffers=contents.largest_buffers(self._buffer_assignment(), module),
            collectives=contents.collectives(module),
        )

    def _buffer_assignment(self) -> str:
        """Return the newest one. There is none if the user's own switches leave this program out of the dumps."""
        files = self._dumps().glob(f"*{_PROGRAM}*buffer-assignment.txt")
        newest = max(files, key=lambda file: file.stat().st_mtime, default=None)
        return newest.read_text(errors="replace") if newest else ""
