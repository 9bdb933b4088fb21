"""JAX checkouts that pin XLA in MODULE.bazel."""

from tests.support.repos import jax_files

DORMANT_PIN = "d" * 40
OTHER_MODULE = "e" * 40


def module_file(commit, patches=(), repo="openxla/xla", *, numbers="1.0"):
    listed = "".join(f'        "//third_party:xla/{name}",\n' for name in patches)
    return f"""module(name = "jax")

bazel_dep(name = "numbers", version = "{numbers}")
archive_override(
    module_name = "compilers",
    patches = ["//third_party:compilers.patch"],
    urls = ["https://github.com/someone/compilers/archive/{OTHER_MODULE}.tar.gz"],
)

# archive_override(module_name = "xla", urls = ["https://github.com/old/xla/archive/{OTHER_MODULE}.zip"])
bazel_dep(name = "xla")
archive_override(
    module_name = "xla",
    patch_strip = 1,
    patches = [
{listed}    ],
    strip_prefix = "xla-{commit}",
    urls = ["https://github.com/{repo}/archive/{commit}.tar.gz"],
)
python = use_extension("@rules_python//python/extensions:python.bzl", "python")
python.toolchain(python_version = "3.11")
python.toolchain(python_version = "3.12")
python.toolchain(python_version = "3.19")
"""


def bzlmod_files(shape, pin, patches=()):
    """`amd` keeps a dormant WORKSPACE pin, as AMD's 0.11.1 does. `upstream` has none, as in 0.12."""
    files = jax_files(version="0.12.0", pin=DORMANT_PIN)
    files["MODULE.bazel"] = module_file(pin, patches, "ROCm/xla" if shape == "amd" else "openxla/xla")
    if shape == "amd":
        files[".bazelrc"] += "common --enable_bzlmod --noenable_workspace\n"
    else:
        del files["WORKSPACE"], files["third_party/xla/workspace.bzl"]
    return files
