"""The test targets that XLA's macros make, of those that can run on AMD's GPUs or on the CPU."""

from collections.abc import Iterator, Sequence

import msgspec

from workbench.features.xla_tests.targets.build_files import Rule

AMD = "amdgpu_any"
CPU = "cpu"
GPU_TAGS = ("requires-gpu-amd", "requires-gpu-rocm")
_MULTI_GPU = "multi_gpu"
_AMD_SPECS = ("mi200", "mi350", "gfx1250")
_DEFAULT_BACKENDS = (CPU, "gpu")


class XlaTest(msgspec.Struct, frozen=True):
    label: str
    # A googletest program has cases. Any other test passes or fails as a whole.
    is_gtest: bool
    tags: tuple[str, ...] = ()
    # The rule that made it, and for a lit test its own file.
    rule: str = ""
    file: str = ""
    # Set where one rule makes a test for each backend.
    backend: str = ""

    @property
    def needs_gpu(self) -> bool:
        return any(tag.partition(":")[0] in GPU_TAGS for tag in self.tags)

    @property
    def needs_all_gpus(self) -> bool:
        return self.needs_gpu and _MULTI_GPU in self.tags


def guessed_test(label: str) -> XlaTest:
    """Return what its name says of a test whose rule could not be read."""
    return XlaTest(label, is_gtest=".test" not in label, tags=GPU_TAGS[:1] if label.endswith(AMD) else ())


def tests_of(package: str, rule: Rule) -> list[XlaTest]:
    label = f"//{package}:{rule.name}"
    tags = tuple(rule.words("tags"))
    if not rule.name:
        return []
    if rule.kind == "xla_test":
        return [
            XlaTest(f"{label}_{backend}", True, (*tags, *more), label, backend=backend)
            for backend, more in _backends(rule, _DEFAULT_BACKENDS)
        ]
    if rule.kind.startswith("lit_"):
        return list(_lit_tests(package, rule))
    if rule.kind.endswith(("cc_test", "py_test", "sh_test", "build_test", "diff_test")):
        return [XlaTest(label, rule.kind.endswith("cc_test"), tags, label)]
    return []


def hides_tests(rule: Rule) -> bool:
    """Return whether the rule may make tests whose names are not known here."""
    if not rule.name or rule.kind.startswith("lit_"):
        return not rule.words("srcs") or not rule.name
    is_known = rule.kind in ("xla_test", "test_suite") or bool(tests_of("", rule))
    return "test" in rule.kind and not is_known


def _backends(rule: Rule, default: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    """Yield the backends that get a target, each with the tags that it adds."""
    named = rule.words("backends") or default
    disabled = rule.words("disabled_backends")
    is_for_others = {"cuda-only", "oneapi-only"} & set(rule.words("tags"))
    if (AMD in named or ("gpu" in named and not is_for_others)) and not {"gpu", AMD} & set(disabled):
        own_tags = [tag for tag in rule.words_for("backend_tags", "gpu", AMD) if not tag.startswith("requires-")]
        yield AMD, [*own_tags, "gpu", "requires-gpu-amd", "rocm-only"]
    for backend in (CPU, "interpreter"):
        if backend in named and backend not in disabled:
            yield backend, rule.words_for("backend_tags", backend)


def _lit_tests(package: str, rule: Rule) -> Iterator[XlaTest]:
    suite = f"//{package}:{rule.name}"
    for file in rule.words("srcs"):
        tags = (*rule.words("tags", "default_tags"), *rule.words_for("tags_override", file))
        label, path = f"//{package}:{file}.test", f"{package}/{file}"
        if rule.kind == "lit_device_test":
            for backend, more in _backends(rule, ()):
                yield XlaTest(f"{label}_{backend}", False, (*tags, *more), suite, path, backend)
        elif rule.kind == "lit_test_suite_for_gpus":
            for gpu in rule.words("gpus"):
                if gpu in _AMD_SPECS and file not in rule.words_for("disabled_on_gpus", gpu):
                    yield XlaTest(f"{label}_{gpu}", False, (*tags, "rocm-only"), suite, path)
        else:
            yield XlaTest(label, False, tags, suite, path)
