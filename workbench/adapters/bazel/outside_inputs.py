"""What a build may read beyond its source trees. Each such thing goes into the key, or else forbids reuse."""

import os
import re
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from workbench.adapters.bazel import starlark_paths
from workbench.adapters.bazel.option_paths import (
    WORKSPACE,
    Option,
    RcLine,
    configs_in_use,
    options_in,
    possible_paths,
    rc_lines,
)
from workbench.adapters.bazel.outside import Outside, belongs_to_system, is_under, stamp_of
from workbench.adapters.sources.tree import Tree
from workbench.base.storage import digest, file_sha256

_IMPORTS = ("import", "try-import", "try-import-if-bazel-version")
_BUILD_COMMANDS = ("startup", "common", "always", "build", "run")
_OVERRIDES = ("--override_repository", "--override_module", "--inject_repository")
# Bazel hands these to a compiler or a repository rule, and does not see it when a file that they name changes.
_UNWATCHED = re.compile(r"--\w*(opt|_env)")
_SEARCHED_FOLDER = re.compile(r"(-[ILB]|-isystem|-iquote|-idirafter|--sysroot=|-Wl,-L,?|) ?[/~]")
# An option may name these, since the compiler's and the platform's fingerprints stand for them.
_STANDARD_FOLDER = re.compile(
    r"(/usr)?(/s?bin|/local/s?bin|/include|/lib(64)?(/\w+-linux-gnu|/gcc/.*)?)|/usr|/(proc|dev|etc/ssl|etc/pki)(/.*)?"
)
# Upstream's build files name these for other platforms and for its own CI.
_UPSTREAMS_PLACE = re.compile(r"/(opt/(rocm|intel|python)|usr/local/(cuda|tensorrt|lib/python)|dt\d|[^/]*/?$)")
_LOCAL_HEADERS = "/usr/local/include"
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)', re.MULTILINE)
_TEXT_LIMIT = 1 << 20
_MOST_FILES_STAMPED = 20_000
_MOST_PATHS_IN_OPTION = 1000
_DEEPEST_NESTING = 40


class OutsideInputs:
    """A file is keyed by its content. A folder can't be, so a build that reads one is never reused.

    `tree` is the source whose folder `cwd` is Bazel's workspace, and `safe` matches what its key leaves out.
    """

    def __init__(
        self, tree: Tree, cwd: str, safe: re.Pattern[str], trusted_folders: list[str], *, has_mounts: bool = False
    ) -> None:
        self.files: dict[str, str] = {}
        # Each completes the sentence "The build reads ...".
        self.unknowable: list[str] = []
        self._tree = tree
        self._cwd = cwd
        self._safe = safe
        self._trusted = trusted_folders
        # In a container with the user's own mounts, a path that is not here may be there.
        self._has_mounts = has_mounts
        self._watched_stamps: dict[str, str] = {}
        self._unwatched_stamps: dict[str, str] = {}
        self._unwatched: dict[str, str] = {}
        self._own_rc_files: dict[str, list[RcLine]] = {}
        self._users_rc_files: set[str] = set()
        self._configs: set[str] = set()
        self._depth = 0

    @property
    def unwatched(self) -> str:
        """A digest of what Bazel itself would not see change, or nothing."""
        return digest(self._unwatched) if self._unwatched else ""

    def summary(self, bazel_stamps: dict[str, str], compiler_stamps: dict[str, str]) -> Outside:
        watched, unwatched = self._watched_stamps | bazel_stamps, self._unwatched_stamps | compiler_stamps
        return Outside(watched, unwatched, self._trusted, is_closed=not self.unknowable)

    def add_users_options(self, rc_files: Iterable[Path], words: list[str]) -> None:
        for path in rc_files:
            self._add_rc_file(str(path), "")
        self._add_options(words, "an option")

    def add_own_options(self, arguments: list[str]) -> None:
        """Add the checkout's rc files. Call this after `add_users_options`, which can turn their configs on."""
        for name in (".bazelrc", *re.findall(r"--bazelrc=([^/~\s]\S*)", " ".join(arguments))):
            self._add_rc_file(name, "an option")
        script = self._tree.read(os.path.join(self._cwd, "build/build.py")) or ""
        named_in = " ".join([script, *arguments, *(f"--config={name}" for name in self._configs)])
        configs = configs_in_use([line for lines in self._own_rc_files.values() for line in lines], named_in)
        for file, lines in list(self._own_rc_files.items()):
            for line in lines:
                if line.command in _BUILD_COMMANDS and line.config in configs:
                    self._add_options(line.words, file, is_upstreams=True)

    def add_tree(self, tree: Tree, safe: re.Pattern[str]) -> None:
        """Add what a source's links and build files lead to."""
        self.unknowable += links_out_of(tree, safe)
        for file, lines in starlark_paths.lines_of_interest(tree).items():
            if safe.match(file) or not any(map(self._may_lead_outside, lines)):
                continue
            tokens = starlark_paths.tokens_of(tree.read(file) or "")
            for rule, path in starlark_paths.local_repositories(tokens):
                self._add_repository(path, f"{rule} in {file}")
            for text in starlark_paths.unpinned_strings(tokens):
                for path in self._unusual_paths(text):
                    self._add_path(path, file, is_unwatched=True)

    def _may_lead_outside(self, line: str) -> bool:
        return starlark_paths.mentions_local_rule(line) or bool(self._unusual_paths(line))

    def _unusual_paths(self, text: str) -> list[str]:
        """Return the absolute paths in upstream's kind of text that exist here, and are not the system's."""
        readings = ([path for path in paths if path.startswith("/")] for paths in possible_paths(text))
        found = filter(None, (next(filter(os.path.exists, paths), None) for paths in readings))
        return [path for path in map(os.path.normpath, found) if not _is_usual(path)]

    def _add_options(self, words: list[str], where: str, *, is_upstreams: bool = False) -> None:
        for option in options_in(words):
            if option.flag == "--config":
                self._configs.add(option.value)
            elif option.flag == "--bazelrc":
                self._add_rc_file(option.value, where)
            elif option.flag in _OVERRIDES:
                self._add_repository(option.value.partition("=")[2], f"{option.flag} in {where}")
            else:
                self._add_value(option, where, is_upstreams)

    def _add_value(self, option: Option, where: str, is_upstreams: bool) -> None:
        is_unwatched = not option.flag or bool(_UNWATCHED.fullmatch(option.flag))
        for count, readings in enumerate(possible_paths(option.value)):
            if count == _MOST_PATHS_IN_OPTION:
                self.unknowable.append(f"more paths than can be followed ({where})")
                break
            if not readings[0].startswith(("/", "~")):
                self._add_relative(readings[-1], where)
                continue
            paths = [str(Path(os.path.expanduser(reading))) for reading in readings]
            path = next(filter(os.path.exists, paths), paths[-1])
            if is_upstreams and _is_usual(path):
                continue
            self._add_path(path, where, is_unwatched=is_unwatched)
            if option.flag.endswith("opt") and _SEARCHED_FOLDER.match(option.value):
                self._stamp_folder(path)
        if option.flag.endswith("opt"):
            self._add_header(option.value.removeprefix("-include").strip(), [_LOCAL_HEADERS], where)

    def _add_rc_file(self, name: str, where: str) -> None:
        if not self._can_record(name, where):
            return
        path = str(Path(os.path.expanduser(name)))
        if not path.startswith("/"):
            file = self._add_relative(name, where)
            if file is None or file in self._own_rc_files:
                return
            self._own_rc_files[file] = rc_lines(self._tree.read(file) or "")
            self._add_imports(self._own_rc_files[file], file)
        elif path not in self._users_rc_files:
            self._users_rc_files.add(path)
            self._watched_stamps[path] = stamp_of(path)
            lines = rc_lines(self._read(path, where))
            self._add_imports(lines, path)
            for line in lines:
                if line.command not in _IMPORTS:
                    self._add_options(line.words, path)

    def _add_imports(self, lines: list[RcLine], where: str) -> None:
        for line in lines:
            if line.command in _IMPORTS and line.words:
                words = line.words[1:] if line.command == _IMPORTS[-1] else line.words
                if self._descend(where):
                    self._add_rc_file(" ".join(words), where)
                    self._depth -= 1

    def _add_repository(self, path: str | None, where: str) -> None:
        if path is None:
            self.unknowable.append(f"a folder that only Bazel can work out ({where})")
        elif path.startswith(("/", "~")):
            self.unknowable.append(f"{path} ({where})")
        elif path:
            self._add_relative(path, where)

    def _add_relative(self, name: str, where: str) -> str | None:
        """Add a path that starts at the workspace, and return its place in the tree if it stays inside."""
        path = os.path.normpath(os.path.join(self._cwd, name.replace(WORKSPACE, ".", 1)))
        if is_under(path, [".."]):
            self.unknowable.append(f"{name} ({where}) beside our copy of the checkout, and not beside yours")
            return None
        if self._safe.match(path) or self._safe.match(f"{path}/"):
            entries = {ascii(file): entry for file, entry in self._tree.entries.items() if is_under(file, [path])}
            if entries:
                self.files[ascii(path)] = digest(entries)
        return path

    def _add_path(self, path: str, where: str, *, is_unwatched: bool) -> None:
        if not self._can_record(path, where):
            return
        if os.path.isdir(path):
            if not self._is_accounted_for(path):
                self.unknowable.append(f"{path} ({where})")
            return
        if self._has_mounts and not os.path.exists(path) and not self._is_accounted_for(path):
            self.unknowable.append(f"{path} ({where}) in the container")
        if not is_unwatched:
            self._watched_stamps.setdefault(path, stamp_of(path))
            self._read(path, where)
        elif path not in self._unwatched_stamps and not is_under(path, ("/dev", "/proc")):
            self._unwatched_stamps[path] = stamp_of(path)
            self._add_unwatched_file(path, where)

    def _add_unwatched_file(self, path: str, where: str) -> None:
        """Add a file with those that it names in turn, as a header, a response file or a script does."""
        text = self._read(path, where)
        if path in self.files:
            self._unwatched[path] = self.files[path]
        if "\0" in text or belongs_to_system(path) or not self._descend(path):
            return
        for name in _INCLUDE.findall(text):
            self._add_header(name, [os.path.dirname(path), _LOCAL_HEADERS], path)
        for named in self._unusual_paths(text):
            if os.path.isfile(named):
                self._add_path(named, path, is_unwatched=True)
        self._depth -= 1

    def _add_header(self, name: str, folders: list[str], where: str) -> None:
        for folder in folders:
            path = os.path.normpath(os.path.join(folder, name))
            if not name.startswith("/") and os.path.isfile(path):
                self._add_path(path, where, is_unwatched=True)

    def _stamp_folder(self, path: str) -> None:
        """Note the files of a folder that the compiler searches, so that Bazel starts over when one changes."""
        if os.path.isdir(path) and not self._is_accounted_for(path):
            files = (os.path.join(parent, name) for parent, _, names in os.walk(path) for name in names)
            stamps = {ascii(file): stamp_of(file) for file in islice(files, _MOST_FILES_STAMPED)}
            self._unwatched[ascii(path)] = digest(stamps)

    def _is_accounted_for(self, folder: str) -> bool:
        real = os.path.realpath(folder)
        return bool(_STANDARD_FOLDER.fullmatch(os.path.normpath(folder))) or is_under(real, self._trusted)

    def _can_record(self, path: str, where: str) -> bool:
        """A plan is JSON, which can't hold a path that is no text."""
        if not path.isprintable():
            self.unknowable.append(f"{path!a} ({where})")
        return path.isprintable()

    def _descend(self, where: str) -> bool:
        if self._depth >= _DEEPEST_NESTING:
            self.unknowable.append(f"files that are nested too deeply to follow ({where})")
            return False
        self._depth += 1
        return True

    def _read(self, path: str, where: str) -> str:
        """Key a file by its content, and return its text. What is no plain file has none."""
        if not os.path.isfile(path):
            return ""
        try:
            self.files[path] = file_sha256(Path(path))
            with open(path, "rb") as file:
                return os.fsdecode(file.read(_TEXT_LIMIT))
        except OSError:
            self.unknowable.append(f"{path} ({where})")
            return ""


def links_out_of(tree: Tree, safe: re.Pattern[str]) -> list[str]:
    """Describe the links that lead out of the tree, or to a part of it that the key leaves out."""
    links = {path: entry.id for path, entry in tree.entries.items() if entry.mode == "120000" and not safe.match(path)}
    found = []
    for path, target in zip(links, tree.reader.read_objects(links.values()) if links else [], strict=True):
        leads_to = os.path.normpath(os.path.join(os.path.dirname(path), os.fsdecode(target or b"")))
        if leads_to.startswith("/") or is_under(leads_to, [".."]) or safe.match(leads_to) or safe.match(f"{leads_to}/"):
            found.append(f"{leads_to} (the link {path})")
    return found


def _is_usual(path: str) -> bool:
    return belongs_to_system(path) or bool(_UPSTREAMS_PLACE.match(path))
