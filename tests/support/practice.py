"""The practice project under the real command, in a home that already has the downloads."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.command_line import CommandLine
from tests.support.repos import Repo
from workbench.adapters.bazel.server import bazel_server

REDUCE = "xla/runtime/reduce.cc"
ADD = "xla/runtime/elementwise.cc"
TOTAL = "tests/linalg_test.py::test_total[7]"
SLOW_RULE = 'genrule(name = "slow", outs = ["util/slow.h"], cmd = "sleep 987; touch $@")\n'


class Practice(CommandLine):
    """A new practice project in `cwd`/p."""

    def __init__(self, home, cwd, *, through=(), test_workers=1):
        super().__init__(home, cwd, through)
        self("practice", "p")
        if test_workers:
            # Each further process would take over a second to import JAX, for tests that take less.
            recipe = cwd / "p/recipe.toml"
            recipe.write_text(f"test_workers = {test_workers}\n{recipe.read_text()}")
        self.jax = Repo(cwd / "p/jax")
        self.xla = Repo(cwd / "p/xla")

    def run(self, *flags, code=0):
        return self.json("run", "p/recipe.toml", *flags, code=code)

    def make_the_build_hang(self):
        self.xla.replace("xla/BUILD", '"util/*.h",\n    ])', '"util/*.h",\n    ]) + [":slow"]')
        self.xla.write({"xla/BUILD": (self.xla.path / "xla/BUILD").read_text() + SLOW_RULE})

    def server(self):
        """Return the Bazel server that runs on this machine, or None."""
        for output_base in Path(self.home).glob("cache/build/slots/jax-practice/bazel-*"):
            if server := bazel_server(output_base):
                return server
        return None

    def hanging_action(self):
        """Return the process of the action that `make_the_build_hang` added, or None."""
        if server := self.server():
            for child in server.children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    if child.name() == "sleep":
                        return child
        return None


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def lend_downloads(downloads, root):
    """Give a new home Bazel and the published jax and jaxlib, and nothing that was built."""
    (root / "cache/build").mkdir(parents=True)
    (root / "cache/build/tools").symlink_to(downloads / "cache/build/tools")
    shutil.copytree(downloads / "store", root / "store", copy_function=_share)
    return root


def _share(source, target):
    """Hard-link a wheel, which is large and read-only, where the filesystems allow it. Copy the rest."""
    if source.endswith(".whl") and os.stat(source).st_dev == Path(target).parent.stat().st_dev:
        os.link(source, target)
    else:
        shutil.copy2(source, target)
