"""What a build may read beyond its source trees. Each such thing goes into the key, or else forbids reuse."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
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
from workbench.adapters.sources.tree import SYMLINK, Tree
from workbench.base.storage import digest, file_sha256

_IMPORT_IF_VERSION = "try-import-if-bazel-version"
_IMPORTS = ("import", "try-import", _IMPORT_IF_VERSION)
_BUILD_COMMANDS = ("startup", "common", "always", "build", "run")
_OVERRIDES = ("--override_repository", "--override_module", "--inject_repository")
# Bazel hands these flags to a compiler or a repository rule, and does not see it when a file that they name changes.
_UNWATCHED_FLAG = re.compile(r"--\w*(opt|_env)")
# A compiler's or linker's option that names a folder to search.
_SEARCHED_FOLDER = re.compile(r"(-[ILB]|-isystem|-iquote|-idirafter|--sysroot=|-Wl,-L,?|) ?[/~]")
# An option may name these folders, since the compiler's and the platform's fingerprints stand for them.
_STANDARD_FOLDER = re.compile(
    r"(/usr)?(/s?bin|/local/s?bin|/include|/lib(64)?(/\w+-linux-gnu|/gcc/.*)?)|/usr|/(proc|dev|etc/ssl|etc/pki)(/.*)?"
)
# Upstream's build files name these places for other platforms and for its own CI.
_UPSTREAMS_PLACE = re.compile(r"/(opt/(rocm|intel|python)|usr/local/(cuda|tensorrt|lib/python)|dt\d|[^/]*/?$)")
_LOCAL_HEADERS = "/usr/local/include"
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)', re.MULTILINE)
_MOST_BYTES_READ = 1 << 20
_MOST_FILES_STAMPED = 20_000
_MOST_PATHS_IN_OPTION = 1000
_DEEPEST_NESTING = 40


class OutsideInputs:
    """Collects what a build reads outside its sources.

    A file is keyed by its content. A folder can't be, so a build that reads one is never reused. A file is "unwatched"
    if Bazel would not see it change. Throughout, `where` says what named a path, for the message to the user.

    `tree` is the source whose folder `cwd` is Bazel's workspace, and `left_out` matches the paths that its key omits.
    """

    def __init__(
        self, tree: Tree, cwd: str, left_out: re.Pattern[str], trusted_folders: list[str], *, has_mounts: bool = False
    ) -> None:
        # The digest of each file that goes into the key, by its path.
        self.files: dict[str, str] = {}
        # What can't be keyed. Each entry completes the sentence "The build reads ...".
        self.unknowable: list[str] = []
        self._tree = tree
        self._cwd = cwd
        self._left_out = left_out
        self._trusted_folders = trusted_folders
        # In a container with the user's own mounts, a path that is not here may be there.
        self._has_mounts = has_mounts
        self._watched_stamps: dict[str, str] = {}
        self._unwatched_stamps: dict[str, str] = {}
        self._unwatched_digests: dict[str, str] = {}
        self._checkout_rc_files: dict[str, list[RcLine]] = {}
        self._users_rc_files: set[str] = set()
        self._configs: set[str] = set()
        self._nesting = 0

    @property
    def unwatched(self) -> str:
        """A digest of what Bazel itself would not see change, or an empty string if there is nothing."""
        return digest(self._unwatched_digests) if self._unwatched_digests else ""

    def summary(self, bazel_stamps: dict[str, str], compiler_stamps: dict[str, str]) -> Outside:
        """Return what the build needs to tell whether any of this has changed since the plan."""
        return Outside(
            watched_files=self._watched_stamps | bazel_stamps,
            unwatched_files=self._unwatched_stamps | compiler_stamps,
            trusted_folders=self._trusted_folders,
            is_closed=not self.unknowable,
        )

    def add_users_options(self, rc_files: Iterable[Path], words: list[str]) -> None:
        """Add the user's own rc files, and the Bazel options of the recipe."""
        for path in rc_files:
            self._add_rc_file(str(path), where="")
        self._add_options(words, where="an option")

    def add_own_options(self, arguments: list[str]) -> None:
        """Add the checkout's rc files. Call this after `add_users_options`, which can turn their configs on."""
        relative_rc_files = re.findall(r"--bazelrc=([^/~\s]\S*)", " ".join(arguments))
        for name in (".bazelrc", *relative_rc_files):
            self._add_rc_file(name, where="an option")
        configs = self._configs_in_use(arguments)
        # The items are copied, since an option can name one more rc file.
        for file, lines in list(self._checkout_rc_files.items()):
            for line in lines:
                if line.command in _BUILD_COMMANDS and line.config in configs:
                    self._add_options(line.words, where=file, is_upstreams=True)

    def add_tree(self, tree: Tree, left_out: re.Pattern[str]) -> None:
        """Add what a source's links and build files lead to."""
        self.unknowable += links_out_of(tree, left_out)
        for file, lines in starlark_paths.lines_of_interest(tree).items():
            if not left_out.match(file) and any(_may_lead_outside(line) for line in lines):
                self._add_build_file(file, tree.read(file) or "")

    def _configs_in_use(self, arguments: list[str]) -> set[str]:
        """Return the configs of the checkout's rc files that build.py, its arguments or the user can turn on."""
        script = self._tree.read(os.path.join(self._cwd, "build/build.py")) or ""
        users_configs = [f"--config={name}" for name in self._configs]
        all_lines = [line for lines in self._checkout_rc_files.values() for line in lines]
        return configs_in_use(all_lines, named_in=" ".join([script, *arguments, *users_configs]))

    def _add_build_file(self, file: str, text: str) -> None:
        tokens = starlark_paths.tokens_of(text)
        for repository in starlark_paths.local_repositories(tokens):
            self._add_repository(repository.path, where=f"{repository.rule} in {file}")
        for string in starlark_paths.unpinned_strings(tokens):
            for path in _unusual_paths(string):
                self._add_absolute(path, where=file, is_unwatched=True)

    def _add_options(self, words: list[str], where: str, *, is_upstreams: bool = False) -> None:
        for option in options_in(words):
            if option.flag == "--config":
                self._configs.add(option.value)
            elif option.flag == "--bazelrc":
                self._add_rc_file(option.value, where)
            elif option.flag in _OVERRIDES:
                _name, _, folder = option.value.partition("=")
                self._add_repository(folder, where=f"{option.flag} in {where}")
            else:
                self._add_paths_in(option, where, is_upstreams=is_upstreams)

    def _add_paths_in(self, option: Option, where: str, *, is_upstreams: bool) -> None:
        """Add whatever in the option's value could be a path."""
        is_for_compiler = option.flag.endswith("opt")
        is_unwatched = not option.flag or _UNWATCHED_FLAG.fullmatch(option.flag) is not None
        for count, readings in enumerate(possible_paths(option.value)):
            if count == _MOST_PATHS_IN_OPTION:
                self.unknowable.append(f"more paths than can be followed ({where})")
                break
            if not _is_absolute(readings[0]):
                self._add_relative(readings[-1], where)
                continue
            path = _likeliest_reading(readings)
            if is_upstreams and _is_usual(path):
                continue
            self._add_absolute(path, where, is_unwatched=is_unwatched)
            if is_for_compiler and _SEARCHED_FOLDER.match(option.value):
                self._stamp_folder(path)
        if is_for_compiler:
            # The compiler searches /usr/local/include for a header that -include names without a folder.
            header = option.value.removeprefix("-include").strip()
            self._add_header(header, [_LOCAL_HEADERS], where)

    def _add_rc_file(self, name: str, where: str) -> None:
        if not name.isprintable():
            self._add_unprintable(name, where)
            return
        path = _expand_home(name)
        if path.startswith("/"):
            self._add_users_rc_file(path, where)
        else:
            self._add_checkout_rc_file(name, where)

    def _add_checkout_rc_file(self, name: str, where: str) -> None:
        """Add an rc file of the checkout with its imports. Its options wait until we know the configs in use."""
        file = self._add_relative(name, where)
        if file is None or file in self._checkout_rc_files:
            return
        lines = rc_lines(self._tree.read(file) or "")
        self._checkout_rc_files[file] = lines
        self._add_imports(lines, where=file)

    def _add_users_rc_file(self, path: str, where: str) -> None:
        if path in self._users_rc_files:
            return
        self._users_rc_files.add(path)
        self._watched_stamps[path] = stamp_of(path)
        lines = rc_lines(self._key_file(path, where))
        self._add_imports(lines, where=path)
        for line in lines:
            if line.command not in _IMPORTS:
                self._add_options(line.words, where=path)

    def _add_imports(self, lines: list[RcLine], where: str) -> None:
        for line in lines:
            if line.command not in _IMPORTS or not line.words:
                continue
            # The conditional import has a version before its path.
            path_words = line.words[1:] if line.command == _IMPORT_IF_VERSION else line.words
            with self._one_level_deeper(where) as may_follow:
                if may_follow:
                    self._add_rc_file(" ".join(path_words), where)

    def _add_repository(self, folder: str | None, where: str) -> None:
        """Add a repository that Bazel takes from a folder. That is None where the build file computes it."""
        if folder is None:
            self.unknowable.append(f"a folder that only Bazel can work out ({where})")
        elif _is_absolute(folder):
            self.unknowable.append(f"{folder} ({where})")
        elif folder:
            self._add_relative(folder, where)

    def _add_relative(self, name: str, where: str) -> str | None:
        """Add a path that starts at the workspace, and return its place in the tree if it stays inside."""
        path = os.path.normpath(os.path.join(self._cwd, name.replace(WORKSPACE, ".", 1)))
        if is_under(path, [".."]):
            self.unknowable.append(f"{name} ({where}) beside our copy of the checkout, and not beside yours")
            return None
        if _is_left_out(path, self._left_out):
            # The source's key omits this part of the tree, and yet the build reads it.
            entries = {ascii(file): entry for file, entry in self._tree.entries.items() if is_under(file, [path])}
            if entries:
                self.files[ascii(path)] = digest(entries)
        return path

    def _add_absolute(self, path: str, where: str, *, is_unwatched: bool) -> None:
        if not path.isprintable():
            self._add_unprintable(path, where)
            return
        if os.path.isdir(path):
            if not self._is_accounted_for(path):
                self.unknowable.append(f"{path} ({where})")
            return
        if self._has_mounts and not os.path.exists(path) and not self._is_accounted_for(path):
            self.unknowable.append(f"{path} ({where}) in the container")
        if is_unwatched:
            self._add_unwatched_file(path, where)
        else:
            self._watched_stamps.setdefault(path, stamp_of(path))
            self._key_file(path, where)

    def _add_unwatched_file(self, path: str, where: str) -> None:
        """Add a file with those that it names in turn, as a header, a response file or a script does."""
        if path in self._unwatched_stamps or is_under(path, ("/dev", "/proc")):
            return
        self._unwatched_stamps[path] = stamp_of(path)
        text = self._key_file(path, where)
        if path in self.files:
            self._unwatched_digests[path] = self.files[path]
        is_binary = "\0" in text
        if is_binary or belongs_to_system(path):
            return
        with self._one_level_deeper(where=path) as may_follow:
            if may_follow:
                self._add_files_named_in(path, text)

    def _add_files_named_in(self, path: str, text: str) -> None:
        for header in _INCLUDE.findall(text):
            self._add_header(header, [os.path.dirname(path), _LOCAL_HEADERS], where=path)
        for named in _unusual_paths(text):
            if os.path.isfile(named):
                self._add_absolute(named, where=path, is_unwatched=True)

    def _add_header(self, name: str, folders: list[str], where: str) -> None:
        """Add a header that is named by a relative path, from each of `folders` that has it."""
        if name.startswith("/"):
            return
        for folder in folders:
            path = os.path.normpath(os.path.join(folder, name))
            if os.path.isfile(path):
                self._add_absolute(path, where, is_unwatched=True)

    def _add_unprintable(self, path: str, where: str) -> None:
        """Give up on a path that is no text, since a plan is JSON and can't hold one."""
        self.unknowable.append(f"{path!a} ({where})")

    def _stamp_folder(self, folder: str) -> None:
        """Note the files of a folder that the compiler searches, so that Bazel starts over when one changes."""
        if not os.path.isdir(folder) or self._is_accounted_for(folder):
            return
        files = islice(_files_under(folder), _MOST_FILES_STAMPED)
        self._unwatched_digests[ascii(folder)] = digest({ascii(file): stamp_of(file) for file in files})

    def _is_accounted_for(self, folder: str) -> bool:
        """Return whether the keys stand for the folder already."""
        if _STANDARD_FOLDER.fullmatch(os.path.normpath(folder)):
            return True
        return is_under(os.path.realpath(folder), self._trusted_folders)

    @contextmanager
    def _one_level_deeper(self, where: str) -> Iterator[bool]:
        """Yield whether the files that the file `where` names may be followed, or are nested too deeply."""
        may_follow = self._nesting < _DEEPEST_NESTING
        if not may_follow:
            self.unknowable.append(f"files that are nested too deeply to follow ({where})")
        self._nesting += 1
        yield may_follow
        self._nesting -= 1

    def _key_file(self, path: str, where: str) -> str:
        """Key a file by its content, and return its text. What is no plain file has none."""
        if not os.path.isfile(path):
            return ""
        try:
            self.files[path] = file_sha256(Path(path))
            with open(path, "rb") as file:
                return os.fsdecode(file.read(_MOST_BYTES_READ))
        except OSError:
            self.unknowable.append(f"{path} ({where})")
            return ""


def links_out_of(tree: Tree, left_out: re.Pattern[str]) -> list[str]:
    """Describe the links that lead out of the tree, or to a part of it that the key leaves out."""
    links = [path for path, entry in tree.entries.items() if entry.mode == SYMLINK and not left_out.match(path)]
    if not links:
        return []
    targets = tree.reader.read_objects(tree.entries[link].id for link in links)
    descriptions = []
    for link, target in zip(links, targets, strict=True):
        leads_to = os.path.normpath(os.path.join(os.path.dirname(link), os.fsdecode(target or b"")))
        leaves_tree = leads_to.startswith("/") or is_under(leads_to, [".."])
        if leaves_tree or _is_left_out(leads_to, left_out):
            descriptions.append(f"{leads_to} (the link {link})")
    return descriptions


def _is_left_out(path: str, left_out: re.Pattern[str]) -> bool:
    """Return whether the key omits `path`, which may be a file or a folder."""
    return bool(left_out.match(path) or left_out.match(f"{path}/"))


def _may_lead_outside(line: str) -> bool:
    return starlark_paths.mentions_local_rule(line) or bool(_unusual_paths(line))


def _unusual_paths(text: str) -> list[str]:
    """Return the absolute paths in `text` that exist here, and are neither the system's nor upstream's usual ones."""
    paths = []
    for readings in possible_paths(text):
        existing = _first_existing(reading for reading in readings if reading.startswith("/"))
        if existing is None:
            continue
        path = os.path.normpath(existing)
        if not _is_usual(path):
            paths.append(path)
    return paths


def _likeliest_reading(readings: list[str]) -> str:
    """Return the longest reading of a path that exists, or else the shortest."""
    paths = [_expand_home(reading) for reading in readings]
    return _first_existing(paths) or paths[-1]


def _first_existing(paths: Iterable[str]) -> str | None:
    return next((path for path in paths if os.path.exists(path)), None)


def _is_usual(path: str) -> bool:
    return belongs_to_system(path) or bool(_UPSTREAMS_PLACE.match(path))


def _is_absolute(path: str) -> bool:
    return path.startswith(("/", "~"))


def _expand_home(path: str) -> str:
    """Return the path with ~ expanded, and without doubled or trailing slashes."""
    return str(Path(os.path.expanduser(path)))


def _files_under(folder: str) -> Iterator[str]:
    for parent, _folders, names in os.walk(folder):
        for name in names:
            yield os.path.join(parent, name)
