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
        """Pin the wheels that are installed now, and link to their compilation cache."""
        environment = self.environment
        wheels = environment.state.wheels
        # Each pin names the wheel's file, because another build of the same version would meet a version pin.
        lines = [f"{wheel.name.package} @ {Path(wheel.file).as_uri()}\n" for wheel in wheels]
        write_atomically(self.constraints, "".join(lines).encode())
        # JAX's cache key holds only jaxlib's version, which all builds of a release share. Each set needs its own.
        programs = environment.home.programs / digest(sorted(wheel.sha256 for wheel in wheels))
        programs.mkdir(parents=True, exist_ok=True)
        # gc removes the caches that were used least recently.
        os.utime(programs)
        _replace_link(self.cache, programs)

    def add_installers(self) -> None:
        """Provide pip and uv from the guard's own folder, so that the environment itself does not change."""
        pip = f'#!/bin/sh\nexec {shlex.quote(self.environment.spec.python)} -m pip "$@"\n'
        for name in ("pip", "pip3"):
            write_atomically(self.folder / "bin" / name, pip.encode())
            (self.folder / "bin" / name).chmod(0o700)
        _replace_link(self.folder / "bin/uv", Path(uv_program()))
        if "pip" in self.environment.packages():
            (self.folder / "python/pip").unlink(missing_ok=True)
        else:
            _replace_link(self.folder / "python/pip", own_pip())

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
        # The environment's own programs stay first on the PATH, and our pip and uv come next.
        environment_bin, _, rest_of_path = path.partition(":")
        import_path = [str(STARTUP), str(self.folder / "python")]
        if python_path and not spec.container:
            import_path.append(python_path)
        variables = uv_variables(self.environment.home)
        variables["PATH"] = f"{environment_bin}:{self.folder / 'bin'}:{rest_of_path}"
        variables["PYTHONPATH"] = ":".join(import_path)
        variables["WORKBENCH_ENV"] = spec.name
        for name in ("PIP_CONSTRAINT", "UV_CONSTRAINT"):
            variables[name] = self._with_our_constraints(os.environ.get(name, ""))
        if spec.is_ours or (spec.root / "pyvenv.cfg").exists():
            variables["VIRTUAL_ENV"] = str(spec.root)
        else:
            variables["UV_PYTHON"] = spec.python
        return variables

    def _with_our_constraints(self, inherited: str) -> str:
        """Return a list of constraint files with ours at its end, in place of any from an outer `workbench shell`."""
        users_own = [entry for entry in inherited.split() if "/guard/constraints" not in entry]
        # pip and uv split the list at spaces, which a URL has none of.
        return " ".join([*users_own, self.constraints.as_uri()])


def own_pip() -> Path:
    """Return the folder of the pip package that the workbench itself depends on."""
    found = importlib.util.find_spec("pip")
    assert found and found.origin
    return Path(found.origin).parent


def _replace_link(link: Path, target: Path) -> None:
    """Make `link` lead to `target`, with no moment at which it is missing."""
    link.parent.mkdir(parents=True, exist_ok=True)
    partial = link.with_name(f".{link.name}.{os.urandom(4).hex()}")
    partial.symlink_to(target)
    partial.replace(link)
