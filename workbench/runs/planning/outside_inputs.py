"""What a build reads from outside its source trees: rc files, and files that options point to."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from workbench.sources.vault import Tree
from workbench.storage import file_sha256
from workbench.upstream.pins import pin_files

# These name places that Bazel writes to, or whose contents it verifies.
_HARMLESS = re.compile(
    r"--(disk_cache|repository_cache|distdir|output_base|output_user_root|install_base|profile|sandbox_\w+|"
    r"build_event_\w+|execution_log_\w+|symlink_prefix|remote_\w+|tls_\w+|credential_helper|google_credentials)[= ]\S+"
)
_PATH = re.compile(r"""(?:^|[\s="':,]|-[IL])((?:/|~/)[^\s"':,]+)""")
_SYSTEM_FOLDERS = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/proc", "/dev")
_RC_LIMIT = 1 << 20


class OutsideInputs:
    """Files are keyed by content. A folder can't be, so a build that reads one is never reused."""

    def __init__(self) -> None:
        self.files: dict[str, str] = {}
        self.unknowable: list[str] = []

    def add_rc_files(self) -> None:
        for path in (Path("/etc/bazel.bazelrc"), Path.home() / ".bazelrc"):
            self._add_path(path)

    def add_options(self, options: Iterable[str]) -> None:
        for option in options:
            for path in _PATH.findall(_HARMLESS.sub("", re.sub(r"(^|\s)#.*", "", option))):
                self._add_path(Path(os.path.expanduser(path)))

    def add_tree(self, tree: Tree) -> None:
        """A checkout can reach outside itself too, and upstream's comments suggest one way to do it."""
        for file in (*pin_files("xla"), *pin_files("jax")):
            found = re.search(r'^[^#]*?\bpath\s*=\s*"((?:/|\.\./)[^"]*)"', tree.read(file) or "", re.MULTILINE)
            self.unknowable += [found[1]] if found else []
        rc_lines = (tree.read(".bazelrc") or "").splitlines()
        self.add_options(
            line for line in rc_lines if "--override_" in line or line.startswith(("import", "try-import"))
        )
        links = {path: entry.id for path, entry in tree.entries.items() if entry.mode == "120000"}
        for path, target in zip(links, tree.reader.read_objects(links.values()) if links else [], strict=True):
            leads_to = os.path.normpath(os.path.join(os.path.dirname(path), os.fsdecode(target or b"")))
            self.unknowable += [f"the link {path}"] if leads_to.startswith(("/", "../")) else []

    def _add_path(self, path: Path) -> None:
        if str(path) in self.files:
            return
        try:
            if path.is_file():
                self.files[str(path)] = file_sha256(path)
                if path.name.endswith(("rc", ".user")) or "bazelrc" in path.name:
                    self.add_options(path.read_text(errors="replace")[:_RC_LIMIT].splitlines())
            elif path.is_dir() and not any(path.is_relative_to(folder) for folder in _SYSTEM_FOLDERS):
                self.unknowable.append(str(path))
        except OSError:
            self.unknowable.append(str(path))
