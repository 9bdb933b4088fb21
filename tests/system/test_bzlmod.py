"""Real Bazel on a JAX that takes XLA as a module. The XLA that a run records must be the one in its wheel."""

import zipfile

from tests.support.command_line import CommandLine
from tests.support.repos import Repo, diff

# Bazel's own dependencies. With each of them overridden, it asks no registry.
BUILT_IN = (
    "rules_cc",
    "rules_java",
    "rules_license",
    "rules_proto",
    "rules_python",
    "buildozer",
    "platforms",
    "protobuf",
    "zlib",
    "apple_support",
)
COPY_RULE = """
def _copy(context):
    context.actions.expand_template(template = context.file.source, output = context.outputs.out, substitutions = {})

copy = rule(_copy, attrs = {"source": attr.label(allow_single_file = True), "out": attr.output()})
"""
BUILD = """
load(":copy.bzl", "copy")

platform(name = "here")
copy(name = "pjrt", source = "@xla//:compiler.txt", out = "compiler.txt")
"""
BUILD_SCRIPT = """
# add_subparsers
import os, subprocess, sys, zipfile

def given(flag):
    return [word.partition("=")[2] for word in sys.argv if word.startswith(f"--{flag}=")]

startup, options = given("bazel_startup_options"), given("bazel_options")
if code := subprocess.call([*given("bazel_path"), *startup, "build", *options, "//:pjrt"]):
    sys.exit(code)
(output,) = given("output_path")
os.makedirs(output, exist_ok=True)
with zipfile.ZipFile(f"{output}/jax_modular_pjrt-0.12.0-py3-none-any.whl", "w") as wheel:
    wheel.write("bazel-bin/compiler.txt", "compiler.txt")
    wheel.writestr("jax_modular_pjrt-0.12.0.dist-info/METADATA", "Name: jax_modular_pjrt\\nVersion: 0.12.0\\n")
"""


def modular_jax(folder, xla):
    archive = folder.with_name("xla.tar.gz")
    xla.git("archive", f"--prefix=xla-{xla.head}/", f"--output={archive}", "HEAD")
    module = f"""module(name = "jax")
bazel_dep(name = "xla")
archive_override(
    module_name = "xla",
    patch_strip = 1,
    patches = ["//third_party:xla/fix.patch"],
    strip_prefix = "xla-{xla.head}",
    urls = ["{archive.as_uri()}"],
)
"""
    overrides = [f"common --override_module={name}=%workspace%/modules/{name}\n" for name in BUILT_IN]
    files = {f"modules/{name}/MODULE.bazel": f'module(name = "{name}")\n' for name in BUILT_IN}
    files |= {
        "MODULE.bazel": module,
        ".bazelrc": "".join(overrides) + "common --noenable_workspace --registry=file:///no-registry\n"
        "build --host_platform=//:here --platforms=//:here\n",
        ".bazelversion": "7.7.0\n",
        ".gitignore": "MODULE.bazel.lock\n/bazel-*\n",
        "BUILD": BUILD,
        "copy.bzl": COPY_RULE,
        "build/build.py": BUILD_SCRIPT,
        "build/rocm/rocm.bazelrc": "build:rocm_release_wheel -c opt\n",
        "jax/version.py": '_version = "0.12.0"\n',
        "third_party/BUILD": "",
        "third_party/xla/fix.patch": diff("compiler.txt", "broken", "mended"),
    }
    return Repo(folder, files)


def test_the_wheel_holds_the_recorded_xla_with_the_pins_patch(warm_home, tmp_path):
    files = {"MODULE.bazel": 'module(name = "xla")\n', "BUILD": 'exports_files(["compiler.txt"])\n'}
    xla = Repo(tmp_path / "xla", files | {"compiler.txt": "broken\n"})
    pin = xla.head
    jax = modular_jax(tmp_path / "jax", xla)
    later = xla.commit("Rewrite the compiler", {"compiler.txt": "rewritten\n"})
    flags = ["--jax", jax, "--backend=cpu", "--plugin-package=jax-modular", "--build=pjrt", "--until=build"]

    def build(*choice):
        record = CommandLine(warm_home, tmp_path).json("run", *flags, *choice)
        (wheel,) = record["wheels"]
        with zipfile.ZipFile(wheel["file"]) as contents:
            return record["sources"]["xla"]["commit"], contents.read("compiler.txt").decode()

    # First Bazel fetches and patches the pin by itself. Our copy of it must come out the same.
    assert build() == (pin, "mended\n")
    assert build("--xla", xla) == (later, "rewritten\n")
    assert build("--xla", f"{xla}@pinned") == (pin, "mended\n")
