"""A plan as a shell script that needs no workbench. It works in a folder of its own, so it can't disturb a run."""

import base64
import shlex
from collections.abc import Iterator
from pathlib import Path

import msgspec

from workbench.adapters.envs.environment import INSIDE
from workbench.adapters.envs.guard import STARTUP
from workbench.adapters.host import tools
from workbench.adapters.host.rocm_setup import sdk_steps
from workbench.adapters.sources.remotes import Clone, locate
from workbench.adapters.sources.source import Source
from workbench.adapters.sources.vault import Vault
from workbench.adapters.store.prebuilt import Prebuilt
from workbench.adapters.testing.selection import pytest_arguments
from workbench.adapters.upstream.workarounds import workaround_named
from workbench.base.errors import BadInput
from workbench.base.process import Step
from workbench.base.redaction import HIDDEN
from workbench.base.settings import Home
from workbench.base.typed_files import is_url
from workbench.base.vocabulary import StageName, WheelKind, stages_until
from workbench.engine.records.plan import Plan
from workbench.features.command.model import CommandPlan
from workbench.features.jax_tests.model import JaxTestPlan
from workbench.features.lab.options import LabOptions
from workbench.features.launch.quoting import Quoter
from workbench.features.maxtext.options import MaxTextOptions
from workbench.features.nodes.options import NodeOptions
from workbench.features.slurm.options import SlurmOptions
from workbench.features.wheels.model import PlannedWheel, WheelsPlan

_PRELUDE = """\
#!/usr/bin/env bash
# Made by 'workbench plan --script'. Everything goes into $WORK, whose path must have no spaces.
set -euo pipefail
WORK="${{WORK:-$PWD/workbench-script}}"
mkdir -p "$WORK" && WORK="$(cd "$WORK" && pwd)"
rm -rf "$WORK/wheels" && mkdir -p "$WORK/wheels" "$WORK/helpers" "$WORK/slot/bin"
PYTHON={python}
[ -x "$PYTHON" ] || PYTHON="$(command -v python3)"
[ -x "$WORK/tools/bin/uv" ] || {{ "$PYTHON" -m venv "$WORK/tools" && "$WORK/tools/bin/pip" install --quiet uv; }}

checkout() {{  # FOLDER REPOSITORY COMMIT
  git init --quiet "$1"
  git -C "$1" fetch --quiet --depth=1 "$2" "$3"
  git -C "$1" reset --quiet --hard "$3"
  git -C "$1" clean -ffdxq --exclude='bazel-*'
}}

collect() {{  # PATTERN FOLDER...  A build can end well without making its wheel.
  local pattern="$1" folder wheel
  shift
  for folder in "$@"; do
    for wheel in "$folder"/$pattern; do
      if [ -f "$wheel" ]; then cp "$wheel" "$WORK/wheels/" && return; fi
    done
  done
  echo "ERROR: the build made no $pattern" >&2
  return 1
}}
"""
# The words with which a download's step starts the workbench's own pip.
_PIP_START_WORDS = 4
_WHEELS_PLACEHOLDER = "/WHEELS"
_SMOKE_HELPERS = ("workbench_evidence.py", "workbench_imports.py", "workbench_smoke.py")


class ScriptWriter:
    """Writes the script for a plan that was made as if the store were empty."""

    def __init__(self, home: Home, plan: Plan) -> None:
        self._home = home
        self._plan = plan
        self._wheels = plan[WheelsPlan]
        self._quote = Quoter(home, plan)

    def write(self) -> str:
        recipe = self._plan.recipe
        if recipe[NodeOptions].needs_keepers:
            message = (
                "A script can't hold --nodes, --ranks-per-node or --stall-timeout: the workbench watches the ranks."
            )
            raise BadInput(message, "Leave them out, and start the script's last command with your own srun.")
        if recipe.container or recipe[SlurmOptions].uses_slurm or recipe[MaxTextOptions].is_chosen or recipe.is_offline:
            message = "A script can't hold a container, Slurm, MaxText or the offline backend."
            raise BadInput(message, "'workbench plan' lists their commands.")
        if recipe[LabOptions].hlo:
            raise BadInput("A script can't hold an HLO module.", "'workbench lab triage' writes one that replays it.")
        lines_of_stage = {
            StageName.SOURCES: self._sources,
            StageName.BUILD: self._build,
            StageName.INSTALL: self._install,
            StageName.SMOKE: self._smoke,
            StageName.TEST: self._workload,
        }
        lines = [_PRELUDE.format(python=shlex.quote(tools.base_python()))]
        for stage in stages_until(self._plan.until):
            lines.append(f"\necho '── {stage} ──'")
            lines += lines_of_stage[stage]()
        return "\n".join(lines) + "\n"

    def _sources(self) -> Iterator[str]:
        for build in self._wheels.builds:
            for folder, source in build.checkouts.items():
                yield from self._checkout(folder, source)
        for name, program in self._wheels.links.items():
            yield self._quote.command("ln", "-sf", program, f"{self._wheels.slot}/bin/{name}")
        for download in self._plan.downloads:
            yield self._quote.copy_of(tools.FETCH_SCRIPT)
            yield self._quote.step(download.step(self._home))
        rocm = self._plan.rocm
        fetched_rocms = self._home.build / "rocm"
        if rocm and rocm.path.startswith(f"{fetched_rocms}/"):
            name = Path(rocm.path).relative_to(fetched_rocms).parts[0]
            yield from self._fetch_rocm(fetched_rocms / name)

    def _checkout(self, folder: str, source: Source) -> Iterator[str]:
        repository = None if HIDDEN in source.repo else locate(self._home, source.repo)
        origin = repository.url if isinstance(repository, Clone) else source.path or source.repo
        yield f"{self._quote.command('checkout', folder, origin)} {shlex.quote(source.commit)}"
        if source.edited:
            # A patch may hold any bytes, and a script can't.
            encoded = base64.encodebytes(Vault(self._home).edits(source)).decode()
            yield "# Uncommitted edits, patches and workarounds"
            yield f"base64 -d <<'END_OF_EDITS' | git -C {self._quote.word(folder)} apply\n{encoded}END_OF_EDITS"

    def _fetch_rocm(self, folder: Path) -> Iterator[str]:
        """Yield the lines that set ROCm up in `folder`, unless an earlier run of the script has done so."""
        quote = self._quote
        recipe = self._plan.recipe
        root = quote.word(folder / "root")
        ready = quote.word(folder / "ready")
        yield f"if [ ! -e {ready} ]; then"
        yield quote.command("rm", "-rf", folder)
        if recipe.rocm_request.is_sdk:
            yield from map(quote.step, sdk_steps(self._home, recipe.rocm_request, self._plan.targets, folder))
            yield f'ln -s "$({quote.word(folder / "venv/bin/rocm-sdk")} path --root)" {root}'
        else:
            yield f"mkdir -p {root}"
            archive = quote.word(recipe.rocm)
            if is_url(recipe.rocm):
                archive = quote.word(folder / "rocm.tar")
                yield f"curl -fL -o {archive} {quote.word(recipe.rocm)}"
            yield f"tar -xf {archive} -C {root}"
        yield f"[ -e {root}/amdgcn ] || ln -s lib/llvm/amdgcn {root}/amdgcn"
        yield f"touch {ready}"
        yield "fi"

    def _build(self) -> Iterator[str]:
        for build in self._wheels.builds:
            output = self._quote.word(build.outputs[0])
            yield f"rm -rf {output} && mkdir -p {output}"
            yield self._quote.step(build.step)
            for wheel in self._wheels.wheels:
                if wheel.kind in build.kinds:
                    yield self._quote.command("collect", self._file_pattern(wheel), *build.outputs)

    def _file_pattern(self, wheel: PlannedWheel) -> str:
        """Return a glob for the file that the build makes of a wheel."""
        abi = self._plan.env.base.abi if wheel.kind in (WheelKind.JAXLIB, WheelKind.PLUGIN) else "none"
        return f"{wheel.package.replace('-', '_')}-{wheel.version or '*'}-*-{abi}-*.whl"

    def _install(self) -> Iterator[str]:
        for wheel in self._wheels.wheels:
            if wheel.prebuilt:
                yield self._download(wheel.prebuilt)
            for name in wheel.workarounds:
                warning = f"warning: not applied to {wheel.package}: {workaround_named(name).why}"
                yield f"echo {shlex.quote(warning)}"
        for step in self._plan.steps:
            if step.stage == StageName.INSTALL and "venv" in step.argv[:2]:
                yield self._quote.step(step)
        yield f"old=$({self._uv_pip('freeze')} | grep -ioE '^jax.rocm[a-z0-9_-]*' || true)"
        yield f'[ -z "$old" ] || {self._uv_pip("uninstall")} $old'
        yield f'{self._uv_pip("install")} --no-deps --reinstall "$WORK"/wheels/*.whl'
        yield "# What they depend on, with every installed package held where it is"
        yield f'{self._uv_pip("freeze")} --exclude-editable > "$WORK/installed.txt"'
        yield f'{self._uv_pip("install")} --constraints "$WORK/installed.txt" "$WORK"/wheels/*.whl'

    def _download(self, prebuilt: Prebuilt) -> str:
        """Return a command that downloads a wheel from the user's links, or failing that from the index."""
        steps = [prebuilt.download_step(_WHEELS_PLACEHOLDER, from_links=True)]
        if not prebuilt.is_private:
            steps.append(prebuilt.download_step(_WHEELS_PLACEHOLDER, from_links=False))
        attempts = []
        for step in steps:
            attempt = f'"$WORK/tools/bin/pip" {self._quote.command(*step.argv[_PIP_START_WORDS:])}'
            if attempt not in attempts:
                attempts.append(attempt)
        return " || ".join(attempts).replace(f"={_WHEELS_PLACEHOLDER}", '="$WORK/wheels"')

    def _uv_pip(self, verb: str) -> str:
        command = f'"$WORK/tools/bin/uv" pip {verb} --python {self._quote.word(self._plan.env.python)}'
        return command if self._plan.env.is_ours else f"{command} --break-system-packages"

    def _smoke(self) -> Iterator[str]:
        assert self._wheels.smoke is not None
        for name in _SMOKE_HELPERS:
            yield self._quote.copy_of(INSIDE / name)
        yield self._quote.step(self._wheels.smoke)

    def _workload(self) -> Iterator[str]:
        yield 'mkdir -p "$WORK/helpers/startup"'
        yield self._quote.copy_of(STARTUP / "sitecustomize.py")
        if self._plan.recipe.backtrace:
            yield self._quote.copy_of(INSIDE / "backtrace.gdb")
        command = self._plan[CommandPlan].command
        if command:
            yield from self._command(command)
        else:
            yield from self._tests()

    def _command(self, step: Step) -> Iterator[str]:
        # Each time the script runs it makes new wheels, which no cached program fits.
        yield 'rm -rf "$WORK/env/guard" && mkdir -p "$WORK/env/guard"'
        # The script has no constraints file for pip and uv.
        variables = {name: value for name, value in step.env.items() if not name.endswith("_CONSTRAINT")}
        yield self._quote.step(msgspec.structs.replace(step, env=variables))

    def _tests(self) -> Iterator[str]:
        job = self._plan[JaxTestPlan].tests
        jax = self._plan.resolved.jax
        if job is None or jax is None:
            yield "echo 'ERROR: the tests need the JAX source, which could not be fetched' >&2 && exit 3"
            return
        yield from self._checkout(job.step.cwd, jax)
        yield self._quote.copy_of(INSIDE / "workbench_pytest.py")
        yield f'{self._uv_pip("install")} --constraints "$WORK/installed.txt" {self._quote.command(*job.requirements)}'
        # pytest exits with 5 when -k leaves a file no test. That is fine, so long as some file had one.
        yield "result=5"
        for file, test_ids in job.selection.files.items():
            arguments = []
            for name in test_ids or [file]:
                arguments += pytest_arguments(name)
            yield "code=0"
            yield f"{self._quote.step(job.step, self._quote.command(*arguments))} || code=$?"
            yield 'case "$code/$result" in 5/*|0/1) ;; 0/*) result=0 ;; *) result=1 ;; esac'
        yield '[ "$result" = 0 ]'
