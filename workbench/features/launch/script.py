"""A plan as a shell script that needs no workbench. It works in a folder of its own, so it can't disturb a run."""

import base64
import os
import re
import shlex
from pathlib import Path

import msgspec

from workbench.adapters.bazel.build import Build
from workbench.adapters.envs.environment import INSIDE
from workbench.adapters.envs.guard import STARTUP
from workbench.adapters.host import tools
from workbench.adapters.host.rocm_setup import sdk_steps
from workbench.adapters.sources.remotes import Clone, locate
from workbench.adapters.sources.source import Source
from workbench.adapters.sources.vault import Vault
from workbench.adapters.testing.selection import pytest_arguments
from workbench.adapters.upstream.workarounds import workaround_named
from workbench.base.errors import BadInput
from workbench.base.process import RUN_FOLDER, Step, is_passed_through
from workbench.base.redaction import public, without_secrets
from workbench.base.settings import Home
from workbench.base.typed_files import is_url
from workbench.base.vocabulary import StageName, WheelKind, stages_until
from workbench.engine.records.plan import Plan
from workbench.features.command.model import CommandPlan
from workbench.features.jax_tests.model import JaxTestPlan
from workbench.features.maxtext.options import MaxTextOptions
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


class ScriptWriter:
    """Give it a plan that was made as if the store were empty."""

    def __init__(self, home: Home, plan: Plan) -> None:
        self.home = home
        self.plan = plan
        self.vault = Vault(home)
        self.lines = [_PRELUDE.format(python=shlex.quote(tools.base_python()))]
        self._moved = {
            plan[WheelsPlan].slot: "$WORK/slot",
            **{download.folder: f"$WORK/conda/{Path(download.folder).name}" for download in plan.downloads},
            **{str(home.build / name): f"$WORK/{name}" for name in ("bazel", "disk-cache", "rocm")},
            str(home.envs / plan.env.name): "$WORK/env",
            str(home.data / "uv-cache"): "$WORK/uv-cache",
            str(INSIDE): "$WORK/helpers",
            str(tools.FETCH_SCRIPT.parent): "$WORK/helpers",
            tools.uv_program(): "$WORK/tools/bin/uv",
            RUN_FOLDER: "$WORK",
        }

    def write(self) -> str:
        recipe = self.plan.recipe
        if recipe.container or recipe[SlurmOptions].uses_slurm or recipe[MaxTextOptions].maxtext or recipe.is_offline:
            message = "A script can't hold a container, Slurm, MaxText or the offline backend."
            raise BadInput(message, "'workbench plan' lists their commands.")
        parts = {
            "sources": self._sources,
            "build": self._build,
            "install": self._install,
            "smoke": self._smoke,
            "test": self._test,
        }
        for stage in stages_until(self.plan.until):
            self.lines.append(f"\necho '── {stage} ──'")
            parts[stage]()
        return "\n".join(self.lines) + "\n"

    def _word(self, text: str) -> str:
        pieces = re.split(f"({'|'.join(map(re.escape, self._moved))})", without_secrets(text))
        quoted = (
            f'"{self._moved[piece]}"' if piece in self._moved else shlex.quote(piece) for piece in pieces if piece
        )
        return "".join(quoted) or "''"

    def _command(self, *words: str) -> str:
        return " ".join(map(self._word, words))

    def _step(self, step: Step, extra: str = "") -> str:
        step = public(step)
        start = ["env", *(word for name in step.unset for word in ("-u", name))]
        kept = ""
        if step.isolated:
            start = ["env", "-i"]
            kept = "".join(f' ${{{name}+{name}="${name}"}}' for name in sorted(os.environ) if is_passed_through(name))
        settings = [self._word(f"{name}={value}") for name, value in step.env.items()]
        words = [" ".join(start) + kept, *settings, *map(self._word, step.argv), *filter(None, [extra])]
        return f"(cd {self._word(step.cwd)} && " + " \\\n  ".join(words) + ")"

    def _file(self, path: Path) -> None:
        self.lines.append(f"cat > {self._word(str(path))} <<'END_OF_FILE'\n{path.read_text()}END_OF_FILE")

    def _checkout(self, folder: str, source: Source) -> None:
        repository = locate(self.home, source.repo) if "***" not in source.repo else None
        origin = repository.url if isinstance(repository, Clone) else source.path or source.repo
        self.lines.append(f"{self._command('checkout', folder, origin)} {shlex.quote(source.commit)}")
        if source.edited:
            # A patch may hold any bytes, and a script can't.
            encoded = base64.encodebytes(self.vault.edits(source)).decode()
            self.lines.append("# Uncommitted edits, patches and workarounds")
            self.lines.append(f"base64 -d <<'END_OF_EDITS' | git -C {self._word(folder)} apply\n{encoded}END_OF_EDITS")

    def _sources(self) -> None:
        plan = self.plan
        for build in plan[WheelsPlan].builds:
            for folder, source in build.checkouts.items():
                self._checkout(folder, source)
        self.lines += [
            self._command("ln", "-sf", path, f"{plan[WheelsPlan].slot}/bin/{name}")
            for name, path in plan[WheelsPlan].links.items()
        ]
        for download in plan.downloads:
            self._file(tools.FETCH_SCRIPT)
            self.lines.append(self._step(download.step(self.home)))
        if plan.rocm and plan.rocm.path.startswith(f"{self.home.build}/rocm/"):
            self._rocm(self.home.build / "rocm" / Path(plan.rocm.path).relative_to(self.home.build / "rocm").parts[0])

    def _rocm(self, folder: Path) -> None:
        recipe, root = self.plan.recipe, self._word(str(folder / "root"))
        self.lines.append(
            f"if [ ! -e {self._word(str(folder / 'ready'))} ]; then\n{self._command('rm', '-rf', str(folder))}"
        )
        if recipe.rocm_request.is_sdk:
            self.lines += map(self._step, sdk_steps(self.home, recipe.rocm_request, self.plan.targets, folder))
            self.lines.append(f'ln -s "$({self._word(str(folder / "venv/bin/rocm-sdk"))} path --root)" {root}')
        else:
            archive = self._word(str(folder / "rocm.tar") if is_url(recipe.rocm) else recipe.rocm)
            self.lines.append(f"mkdir -p {root}")
            self.lines += [f"curl -fL -o {archive} {self._word(recipe.rocm)}"] if is_url(recipe.rocm) else []
            self.lines.append(f"tar -xf {archive} -C {root}")
        self.lines.append(f"[ -e {root}/amdgcn ] || ln -s lib/llvm/amdgcn {root}/amdgcn")
        self.lines.append(f"{self._command('touch', str(folder / 'ready'))}\nfi")

    def _build(self) -> None:
        for build in self.plan[WheelsPlan].builds:
            output = self._word(build.outputs[0])
            self.lines += [f"rm -rf {output} && mkdir -p {output}", self._step(build.step)]
            self.lines += [
                self._collect(build, wheel) for wheel in self.plan[WheelsPlan].wheels if wheel.kind in build.kinds
            ]

    def _collect(self, build: Build, wheel: PlannedWheel) -> str:
        abi = self.plan.env.base.abi if wheel.kind in (WheelKind.JAXLIB, WheelKind.PLUGIN) else "none"
        return self._command(
            "collect", f"{wheel.package.replace('-', '_')}-{wheel.version or '*'}-*-{abi}-*.whl", *build.outputs
        )

    def _pip(self, verb: str, arguments: str) -> str:
        own = "" if self.plan.env.is_ours else " --break-system-packages"
        return f'"$WORK/tools/bin/uv" pip {verb} --python {self._word(self.plan.env.python)}{own} {arguments}'

    def _install(self) -> None:
        plan = self.plan
        for wheel in plan[WheelsPlan].wheels:
            if wheel.prebuilt:
                # The first words start the workbench's own pip.
                attempts = [
                    wheel.prebuilt.download_step("/WHEELS", from_links=links).argv[4:] for links in (True, False)
                ]
                commands = [f'"$WORK/tools/bin/pip" {self._command(*argv)}' for argv in attempts]
                commands = commands[:1] if wheel.prebuilt.is_private else commands
                self.lines.append(" || ".join(dict.fromkeys(commands)).replace("=/WHEELS", '="$WORK/wheels"'))
            for name in wheel.workarounds:
                self.lines.append(
                    f"echo {shlex.quote(f'warning: not applied to {wheel.package}: {workaround_named(name).why}')}"
                )
        self.lines += [
            self._step(step) for step in plan.steps if step.stage == StageName.INSTALL and "venv" in step.argv[:2]
        ]
        self.lines += [
            f"old=$({self._pip('freeze', '')} | grep -ioE '^jax.rocm[a-z0-9_-]*' || true)",
            f'[ -z "$old" ] || {self._pip("uninstall", "$old")}',
            self._pip("install", '--no-deps --reinstall "$WORK"/wheels/*.whl'),
            "# What they depend on, with every installed package held where it is",
            self._pip("freeze", '--exclude-editable > "$WORK/installed.txt"'),
            self._pip("install", '--constraints "$WORK/installed.txt" "$WORK"/wheels/*.whl'),
        ]

    def _smoke(self) -> None:
        step = self.plan[WheelsPlan].smoke
        assert step is not None
        for name in ("workbench_evidence.py", "workbench_imports.py", "workbench_smoke.py"):
            self._file(INSIDE / name)
        self.lines.append(self._step(step))

    def _test(self) -> None:
        job, jax = self.plan[JaxTestPlan].tests, self.plan.resolved.jax
        self.lines.append('mkdir -p "$WORK/helpers/startup"')
        self._file(STARTUP / "sitecustomize.py")
        if self.plan.recipe.backtrace:
            self._file(INSIDE / "backtrace.gdb")
        if command := self.plan[CommandPlan].command:
            # Each time the script runs it makes new wheels, which no cached program fits.
            self.lines.append('rm -rf "$WORK/env/guard" && mkdir -p "$WORK/env/guard"')
            variables = {name: value for name, value in command.env.items() if not name.endswith("_CONSTRAINT")}
            self.lines.append(self._step(msgspec.structs.replace(command, env=variables)))
            return
        if job is None or jax is None:
            self.lines.append("echo 'ERROR: the tests need the JAX source, which could not be fetched' >&2 && exit 3")
            return
        self._checkout(job.step.cwd, jax)
        self._file(INSIDE / "workbench_pytest.py")
        self.lines.append(
            self._pip("install", f'--constraints "$WORK/installed.txt" {self._command(*job.requirements)}')
        )
        # pytest exits with 5 when -k leaves a file no test. That is fine, so long as some file had one.
        self.lines.append("result=5")
        for file, ids in job.selection.files.items():
            arguments = [word for name in ids or [file] for word in pytest_arguments(name)]
            self.lines.append(f"code=0\n{self._step(job.step, self._command(*arguments))} || code=$?")
            self.lines.append('case "$code/$result" in 5/*|0/1) ;; 0/*) result=0 ;; *) result=1 ;; esac')
        self.lines.append('[ "$result" = 0 ]')
