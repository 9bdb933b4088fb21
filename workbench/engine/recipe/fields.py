"""Every key of a recipe, as people see it."""

from typing import Literal, NamedTuple

from workbench.engine.recipe.model import BACKENDS, WHEEL_KINDS

# A "names" list splits at commas and spaces. A "words" list is split as a shell would, since its items hold both.
Shape = Literal["text", "number", "names", "words", "table", "switch"]


class Field(NamedTuple):
    key: str
    shape: Shape
    metavar: str
    help: str
    choices: tuple[str, ...] = ()
    least: int = 1
    # The one command that takes it, if not all do.
    only: str = ""

    @property
    def flag(self) -> str:
        return {"keyword": "-k", "bisect_in": "--in", "command": "--"}.get(self.key, "--" + self.key.replace("_", "-"))


FIELDS = {
    field.key: field
    for field in (
        Field("jax", "text", "SOURCE", "REPO@REF, a REF of the default repository, a working tree, or 'fitting'."),
        Field("xla", "text", "SOURCE", "Likewise. By default 'pinned': the commit that JAX names."),
        Field("plugin_repo", "text", "SOURCE", "rocm-jax. Chosen for you when the JAX commit needs it."),
        Field("cherry_pick", "words", "xla:COMMIT", "A commit, A..B or pr/N to apply on top of xla: or jax:."),
        Field("patch", "words", "xla:FILE", "A patch to apply on top of xla: or jax:, after the cherry-picks."),
        Field("build", "names", "LIST", "Wheels to build. The others come prebuilt.", (*WHEEL_KINDS, "all", "none")),
        Field("prebuilt_version", "text", "V", "By default the last release that the commit descends from."),
        Field("index_url", "text", "URL", "The index for prebuilt wheels."),
        Field("find_links", "words", "URL", "A page or folder with prebuilt wheels."),
        Field("wheel", "words", "PATH_OR_URL", "A prebuilt wheel file."),
        Field("gfx", "names", "LIST", "gfx targets or TheRock families. Detected by default."),
        Field("backend", "text", "BACKEND", "rocm, cpu, or offline, which only compiles for a GPU.", BACKENDS),
        Field("topology", "text", "HOSTSxGPUS", "Offline: the absent machine, as in 1x8. By default 1x1."),
        Field("gpu_spec", "text", "FILE", "Offline: a dump's gpu_target_config.pbtxt, in place of our description."),
        Field("gpus", "names", "LIST", "Which GPUs to use, numbered as 'workbench gpus' lists them."),
        Field("rocm", "text", "ROCM", "A ROCm folder, a TheRock tarball (file or URL) or pip:VERSION."),
        Field("rocm_index_url", "text", "URL", "The index for pip:VERSION."),
        Field("rocm_find_links", "text", "URL", "A page or folder with the wheels for pip:VERSION."),
        Field("rocm_major", "number", "N", "Names the ROCm wheels where no ROCm is installed.", least=6),
        Field("python", "text", "VERSION_OR_PATH", "The environment's Python."),
        Field("env", "text", "NAME", "An environment of the workbench's own."),
        Field("into", "text", "PYTHON", "Install into this existing Python instead."),
        Field("test", "words", "PATH[::ID]", "A test folder, file, class or single test."),
        Field("suite", "names", "NAME", "smoke (the default), quick, multi-gpu, or one you saved."),
        Field("keyword", "text", "EXPR", "Only tests that match, as pytest's -k."),
        Field("test_timeout", "number", "SECONDS", "The time limit for one test."),
        Field("retries", "number", "N", "How often a failure is tried again in a fresh process.", least=0),
        Field("test_workers", "number", "N", "Test processes at once. By default as many as fit."),
        Field("pytest_option", "words", "OPT", "Anything else for pytest."),
        Field("known_failures", "text", "FILE", "A list of tests that are known to fail."),
        Field("set_env", "words", "NAME=VALUE", "A variable for the tests or the command."),
        Field("skip_check", "names", "ID", "Overrule one check."),
        Field("symbols", "names", "DIR|all", "Debug symbols for a source folder, for XLA's 'gpu' code, or for all."),
        Field("clang", "text", "PATH", "The compiler."),
        Field("cpu_features", "text", "KIND", "release, native or default.", ("release", "native", "default")),
        Field("jobs", "number", "N", "Bazel's jobs. By default what the cores and memory allow."),
        Field("bazel", "text", "PATH", "The Bazel to use. By default a fitting one is found or fetched."),
        Field("bazel_option", "words", "OPT", "Anything else for Bazel."),
        Field("bazel_startup_option", "words", "OPT", "A startup option for Bazel."),
        Field("suites", "table", "", "Named lists of tests."),
        Field("plugin_package", "text", "NAME", "Names a plugin that is not ROCm's, such as the practice project's."),
        Field("build_command", "words", "WORD", "The build command, for a layout that the workbench does not know."),
        Field("wheel_dir", "text", "DIR", "Where that command leaves its wheels, from the JAX checkout."),
        Field("replay", "words", "xla:COMMIT", "A fork's commit to apply first. If it conflicts, it is dropped."),
        Field("command", "words", "COMMAND", "A command to run in place of the tests."),
        Field("command_dir", "text", "DIR", "Where the command runs. By default where it was given."),
        Field("command_timeout", "number", "SECONDS", "The command's time limit. By default it has none."),
        Field("maxtext", "text", "SOURCE", "Train with MaxText: a release, 'auto', a checkout's path or REPO@REF."),
        Field("maxtext_option", "words", "KEY=VALUE", "A MaxText setting, on top of a short local run."),
        Field("xla_log", "names", "MODULE=LEVEL", "XLA's logs from a source file, or from 'all'."),
        Field("dump_hlo", "switch", "", "Keep HLO dumps with the run."),
        Field("dump_modules", "text", "REGEX", "Dump only the HLO modules that match."),
        Field("dump_passes", "text", "REGEX", "Also dump after the passes that match; 'all' for every one."),
        Field("backtrace", "switch", "", "Run under gdb, for a native backtrace of a crash."),
        Field("profile", "switch", "", "Keep a trace from JAX's profiler with the run."),
        Field("container", "text", "IMAGE", "Build and test in this image. 'manylinux' is made from upstream's."),
        Field("container_option", "words", "OPT", "Anything else for docker run or podman run."),
        Field("image_source", "text", "SOURCE", "The rocm-jax whose Dockerfile makes the manylinux image."),
        Field("slurm", "switch", "", "Submit to Slurm: one job builds, and another tests."),
        Field("slurm_build", "words", "OPT", "An sbatch option for the build job, such as --partition=cpu."),
        Field("slurm_test", "words", "OPT", "An sbatch option for the test job. {gfx} stands for the target."),
        Field("good", "text", "SOURCE", "A commit where it works.", only="bisect"),
        Field("bad", "text", "SOURCE", "A commit where it does not.", only="bisect"),
        Field("bisect_in", "text", "jax|xla", "Search one repository. By default both.", ("jax", "xla"), only="bisect"),
        Field("good_xla", "text", "SOURCE", "The good end's XLA, if not its pin.", only="bisect"),
        Field("bad_xla", "text", "SOURCE", "The bad end's XLA, if not its pin.", only="bisect"),
        Field("find_fix", "switch", "", "The bad end is the older one. Ancestry says so by itself.", only="bisect"),
        Field("metric", "text", "REGEX", "Judge by a number: 'step-time', or a pattern's group.", only="bisect"),
        Field("manual", "switch", "", "You give each verdict.", only="bisect"),
        Field(
            "repeats", "number", "N", "Passes that confirm the answer. By default 5, or more if flaky.", only="bisect"
        ),
        Field("any_failure", "switch", "", "Count failures that differ from the bad end's.", only="bisect"),
        Field("each_jax", "words", "SOURCE", "A JAX of the matrix.", only="matrix"),
        Field("each_xla", "words", "SOURCE", "An XLA of the matrix.", only="matrix"),
        Field("each_python", "names", "LIST", "The Pythons of the matrix.", only="matrix"),
        Field("each_rocm", "words", "ROCM", "A ROCm of the matrix.", only="matrix"),
        Field("each_gfx", "names", "LIST", "The targets or families of the matrix. A+B is one cell.", only="matrix"),
        Field("each_container", "names", "LIST", "The images of the matrix.", only="matrix"),
        Field("exclude", "words", "AXIS=VALUE,…", "Leave out the cells that match all of these.", only="matrix"),
        Field("fresh", "switch", "", "Reuse no earlier result: no matrix cell, and no smoke test."),
    )
}
DEBUG_KEYS = ("xla_log", "dump_hlo", "dump_modules", "dump_passes", "backtrace", "profile")


def keys_only_for(command: str) -> list[str]:
    return [key for key, field in FIELDS.items() if field.only == command]
