"""Which rules of an XLA tree own a file, and which use a rule. Few BUILD files are parsed for an answer."""

import posixpath
import re
from functools import cached_property

from workbench.adapters.sources.tree import Tree
from workbench.features.xla_tests.targets.build_files import Rule, read_rules
from workbench.features.xla_tests.targets.macros import XlaTest, hides_tests, tests_of

_BUILD_NAMES = ("BUILD", "BUILD.bazel")
_CODE = ("srcs", "src", "td_file", "td_srcs")
_INPUTS = (*_CODE, "hdrs", "textual_hdrs", "deps", "implementation_deps", "data", "tools", "actual", "cfg")


def full_label(package: str, name: str) -> str:
    """Return a label or a file's name, as a BUILD file of `package` writes it, in the form //PACKAGE:NAME."""
    name = name.removeprefix("@xla") if name.startswith("@xla//") else name
    if name.startswith("//"):
        return name if ":" in name else f"{name}:{posixpath.basename(name)}"
    return name if name.startswith("@") else f"//{package}:{name.removeprefix(':')}"


def package_of(label: str) -> str:
    return label.removeprefix("//").partition(":")[0]


def is_build_file(path: str) -> bool:
    return posixpath.basename(path) in _BUILD_NAMES


class Target:
    def __init__(self, package: str, rule: Rule) -> None:
        self.package = package
        self.rule = rule
        self.label = f"//{package}:{rule.name}"
        self.tests = tests_of(package, rule)

    @cached_property
    def inputs(self) -> set[str]:
        """The labels of its files and of the rules that it uses."""
        return {full_label(self.package, word) for word in self.rule.words(*_INPUTS)}

    @property
    def is_wrapper(self) -> bool:
        """Whether it has no code of its own, and only hands on what it uses."""
        has_code = self.rule.kind != "filegroup" and self.rule.words(*_CODE)
        return not has_code and not self.tests


class Graph:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        # By package, the path of its BUILD file.
        self.build_files = {posixpath.dirname(path): path for path in tree.entries if path.endswith(_BUILD_NAMES)}
        self.build_files = {package: path for package, path in self.build_files.items() if is_build_file(path)}
        # None for a package whose BUILD file can't be parsed.
        self._targets: dict[str, list[Target] | None] = {}

    @cached_property
    def _texts(self) -> dict[str, str]:
        self.tree.read_ahead(self.build_files.values())
        return {package: self.tree.read(path) or "" for package, path in self.build_files.items()}

    def targets_in(self, package: str) -> list[Target]:
        if package not in self._targets:
            rules = read_rules(self._texts.get(package, ""), lambda: self._files_of(package))
            self._targets[package] = None if rules is None else [Target(package, rule) for rule in rules]
        return self._targets[package] or []

    def _files_of(self, package: str) -> list[str]:
        start = f"{package}/" if package else ""
        below = [path for path in self.tree.entries if path.startswith(start)]
        return [path.removeprefix(start) for path in below if self.package_holding(path) == package]

    def tests_in(self, package: str) -> list[XlaTest]:
        return [test for target in self.targets_in(package) for test in target.tests]

    def is_fully_read(self, package: str) -> bool:
        """Return whether the package can have no test for AMD's GPUs or the CPU but those that were found."""
        targets = self.targets_in(package)
        return self._targets[package] is not None and not any(hides_tests(target.rule) for target in targets)

    def package_holding(self, path: str) -> str | None:
        while path:
            path = posixpath.dirname(path)
            if path in self.build_files:
                return path
        return None

    def packages_under(self, folder: str) -> list[str]:
        return [package for package in self.build_files if not folder or f"{package}/".startswith(f"{folder}/")]

    def label_of_file(self, path: str) -> str | None:
        package = self.package_holding(path)
        return None if package is None else f"//{package}:{posixpath.relpath(path, package or '.')}"

    def users_of(self, label: str) -> list[Target]:
        """Return the rules that name this file or rule among their inputs."""
        home, _, name = label.removeprefix("//").partition(":")
        spellings = [f'{label}"', f'//{home}"'] if name == posixpath.basename(home) else [f'{label}"']
        others = [package for package, text in self._texts.items() if any(word in text for word in spellings)]
        packages = dict.fromkeys([home, *others])
        return [target for package in packages for target in self.targets_in(package) if label in target.inputs]

    def targets_named(self, name: str) -> list[Target]:
        packages = [package for package, text in self._texts.items() if f'"{name}"' in text]
        return [target for package in packages for target in self.targets_in(package) if target.rule.name == name]

    def test_files_named(self, pattern: str) -> list[str]:
        """Return the paths of the tests whose last part matches this regular expression."""
        return re.findall(rf"(?m)^(?:.*/)?{pattern}$", self._listing)

    @cached_property
    def _listing(self) -> str:
        return "\n".join(path for path in self.tree.entries if "_test" in path)
