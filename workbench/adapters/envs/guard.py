"""What keeps an environment's wheels, and its compiled programs, right while the user works in it.

All of it is at fixed paths, so that a shell that stays open follows each rebuild.
"""

import importlib.util
import os
import shlex
from pathlib import Path

from workbench.adapters.envs.environment import INSIDE, Environment
from workbench.adapters.host.tools import uv_program, uv_variables
from workbench.base.storage import digest, write_atomically

STARTUP = INSIDE / "startup"


class Guard:
    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        self.folder = environment.folder / "guard"
        self.constraints = self.folder / "constraints.txt"
        # A link to the compilation cache of the wheels that are installed now.
        self.cache = self.folder / "programs"

    def refresh(self) -> None:
        environment = self.environment
        wheels = environment.state.wheels
        # A version would not do: another build of the same version meets it.
        lines = [f"{wheel.name.package} @ {Path(wheel.file).as_uri()}\n" for wheel in wheels]
        write_atomically(self.constraints, "".join(lines).encode())
        # JAX keys a program by jaxlib's version string, which every build of one release shares.
        programs = environment.home.programs / digest(sorted(wheel.sha256 for wheel in wheels))
        programs.mkdir(parents=True, exist_ok=True)
        os.utime(programs)
        _point(self.cache, programs)

    def add_installers(self) -> None:
        """pip and uv are lent from outside, so that the environment itself does not change."""
        pip = f'#!/bin/sh\nexec {shlex.quote(self.environment.spec.python)} -m pip "$@"\n'
        for name in ("pip", "pip3"):
            write_atomically(self.folder / "bin" / name, pip.encode())
            (self.folder / "bin" / name).chmod(0o700)
        _point(self.folder / "bin/uv", Path(uv_program()))
        if "pip" in self.environment.packages():
            (self.folder / "python/pip").unlink(missing_ok=True)
        else:
            _point(self.folder / "python/pip", own_pip())

    def watch_imports(self, notes: Path) -> dict[str, str]:
        """Return the variables that make a command refuse any jax but the installed one, and say so in `notes`."""
        site_packages = self.environment.site_packages
        if self.environment.spec.is_ours:
            # A command can replace PYTHONPATH, and our sitecustomize with it. Python reads this file all the same.
            start = f"__import__('runpy').run_path({str(INSIDE / 'workbench_imports.py')!a}, run_name='__main__')"
            line = f"import os; os.environ.get('WORKBENCH_FOREIGN_IMPORTS') and {start}\n"
            write_atomically(site_packages / "workbench_imports.pth", line.encode())
        return {"WORKBENCH_SITE_PACKAGES": str(site_packages), "WORKBENCH_FOREIGN_IMPORTS": str(notes)}

    def variables(self, path: str, python_path: str | None = None) -> dict[str, str]:
        """Return a command's variables. `python_path` is the user's PYTHONPATH, by default this process's."""
        spec = self.environment.spec
        if python_path is None:
            python_path = os.environ.get("PYTHONPATH")
        beside, rest = path.partition(":")[::2]
        import_path = [STARTUP, self.folder / "python", python_path if not spec.container else None]
        variables = uv_variables(self.environment.home) | {
            "PATH": f"{beside}:{self.folder / 'bin'}:{rest}",
            "PYTHONPATH": ":".join(str(entry) for entry in import_path if entry),
            "WORKBENCH_ENV": spec.name,
        }
        for name in ("PIP_CONSTRAINT", "UV_CONSTRAINT"):
            # Both split this at spaces, which a URL has none of. The guard of an outer shell gives way.
            others = [entry for entry in os.environ.get(name, "").split() if "/guard/constraints" not in entry]
            variables[name] = " ".join([*others, self.constraints.as_uri()])
        root = Path(spec.python).parent.parent
        is_virtual = spec.is_ours or (root / "pyvenv.cfg").exists()
        return variables | ({"VIRTUAL_ENV": str(root)} if is_virtual else {"UV_PYTHON": spec.python})


def own_pip() -> Path:
    found = importlib.util.find_spec("pip")
    assert found and found.origin
    return Path(found.origin).parent


def _point(link: Path, target: Path) -> None:
    link.parent.mkdir(parents=True, exist_ok=True)
    partial = link.with_name(f".{link.name}.{os.urandom(4).hex()}")
    partial.symlink_to(target)
    partial.replace(link)
