"""What a commit of XLA says about building and testing itself on ROCm."""

import re

from workbench.adapters.sources.repository import Repository
from workbench.adapters.sources.tree import Tree

ROCM_RC = "build_tools/rocm/rocm_xla.bazelrc"
_RC_FILES = (".bazelrc", "tensorflow.bazelrc")
_TAG_SCRIPT = "build_tools/rocm/rocm_tag_filters.sh"
_CI_SCRIPT = "build_tools/rocm/run_xla_ci_build.sh"
_CI_BRANCH = "rocm-dev-infra"
_SCRIPT_FOR_MAIN = "build_tools/rocm/execute_ci_build_upstream.sh"
_EXCLUDED_CASES = re.compile(r"(?ms)^(?:EXCLUDED_TESTS|TEST_FILTER)=\((.*?)\)")
# Every branch leaves these out, and the commit's script adds to them.
_USUAL_EXCLUDED_TAGS = ("no_gpu", "no_oss", "cuda-only", "oneapi-only", "requires-gpu-nvidia", "requires-gpu-intel")
# In seconds, for short, moderate, long and eternal tests, as in AMD's CI.
TIME_LIMITS = (920, 2400, 7200, 9600)


class Upstream:
    def __init__(self, tree: Tree) -> None:
        tree.read_ahead([*_RC_FILES, _TAG_SCRIPT, _CI_SCRIPT, "WORKSPACE", ".bazelversion"])
        self._tree = tree
        self._rc = "\n".join(tree.read(name) or "" for name in _RC_FILES)
        self._ci_script = _without_comments(tree.read(_CI_SCRIPT) or "")

    @property
    def is_workspace(self) -> bool:
        return any(name in self._tree.entries for name in ("WORKSPACE", "WORKSPACE.bazel", "MODULE.bazel"))

    @property
    def bazel_version(self) -> str:
        return (self._tree.read(".bazelversion") or "").strip().partition("\n")[0]

    def has_config(self, name: str) -> bool:
        return re.search(rf"(?m)^(common|build):{name}\s", self._rc) is not None

    @property
    def fetches_clang_for_rocm(self) -> bool:
        return re.search(r"(?m)^\w+:rocm\s+--config=rocm_clang_hermetic", self._rc) is not None

    @property
    def fetches_clang_for_cpu(self) -> bool:
        return "USE_HERMETIC_CC_TOOLCHAIN=1" in self._rc

    @property
    def wants_googletest(self) -> bool:
        """Whether it takes an installed googletest, in place of downloading its own."""
        return "//third_party:googletest.bzl" in (self._tree.read("WORKSPACE") or "")

    @property
    def test_variable_options(self) -> list[str]:
        """The --test_env options that the rc files give to `bazel test` alone."""
        return [f"--test_env={value}" for value in re.findall(r'(?m)^test\s+--test_env="?([^"\s]+)', self._rc)]

    @property
    def excluded_tags(self) -> list[str]:
        """CI's negative filters. Its positive ones would drop most plain tests."""
        script = _without_comments(self._tree.read(_TAG_SCRIPT) or "")
        return list(dict.fromkeys([*_USUAL_EXCLUDED_TAGS, *re.findall(r"(?m)^\s+-([\w-]+)\s*$", script)]))

    @property
    def xla_flags(self) -> str:
        found = re.search(r'--action_env=XLA_FLAGS="([^"$]*)"', self._ci_script)
        return found[1] if found else ""

    def excluded_cases(self, clone: Repository) -> list[str]:
        """Return the patterns of the cases that AMD's CI leaves out.

        The newest commits have none of their own. Theirs are on AMD's branch for CI, which the clone may have.
        """
        found = _EXCLUDED_CASES.search(self._ci_script)
        if not found and self._ci_script and (commit := clone.find_commit(_CI_BRANCH)):
            found = _EXCLUDED_CASES.search(_without_comments(clone.ask("show", f"{commit}:{_SCRIPT_FOR_MAIN}") or ""))
        return re.findall(r"[\w*?/.]+", found[1]) if found else []


def _without_comments(script: str) -> str:
    return re.sub(r"(?m)(^|\s)#.*", "", script)
