"""One warm Bazel server for each test process, and settings that make it start sooner."""

from contextlib import suppress
from pathlib import Path

import psutil

from workbench.adapters.bazel.server import bazel_server
from workbench.base.settings import Home
from workbench.base.storage import remove_tree
from workbench.engine.records.folder import list_runs

# Java's optimising compiler takes half of a new server's CPU time, and builds this small never repay it.
# With room for new objects from the start, they hardly need its garbage collector either.
_JAVA_OPTIONS = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmn256m")
BAZELRC = "".join(f"startup --host_jvm_args={option}\n" for option in _JAVA_OPTIONS)


def user_folder_with_bazelrc(folder):
    """Return a folder for $HOME with our .bazelrc, and links to the rest of the real one, such as pip's settings."""
    for entry in Path.home().iterdir():
        if entry.name != ".bazelrc":
            (folder / entry.name).symlink_to(entry)
    (folder / ".bazelrc").write_text(BAZELRC)
    return folder


def kill_servers(root):
    """End the Bazel servers of a home that is not used again. Asking one to stop takes it two seconds."""
    for output_base in root.glob("cache/build/slots/*/bazel-*"):
        if server := bazel_server(output_base):
            for process in (*server.children(recursive=True), server):
                with suppress(psutil.NoSuchProcess):
                    process.kill()


def empty_home(root, downloads):
    """Remove all that tests have made in a home, apart from the build folder that Bazel's server runs in.

    The wheels that `downloads` lent stay too, so that uv need not unpack them again.
    """
    _kill_live_runs(Home(root))
    for entry in root.iterdir():
        if entry.name not in ("cache", "store"):
            remove_tree(entry)
    for entry in (root / "cache").iterdir():
        if entry.name != "build":
            remove_tree(entry)
    for entry in (root / "store").iterdir():
        if not (downloads / "store" / entry.name).exists():
            remove_tree(entry)


def _kill_live_runs(home):
    """A test that failed may have left a run that holds the build folder."""
    for record in list_runs(home):
        if record.is_live and record.pid:
            psutil.Process(record.pid).kill()
