"""Builds the practice wheels with Bazel. It takes the same options as upstream's script."""

import argparse
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

WHEELS = {"jax-rocm-plugin": "plugin", "jax-rocm-pjrt": "pjrt"}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    build = parser.add_subparsers(dest="command", required=True).add_parser("build")
    build.add_argument("--wheels", default=",".join(WHEELS))
    build.add_argument("--python_version", default=f"{sys.version_info.major}.{sys.version_info.minor}")
    build.add_argument("--output_path", default="dist", type=Path)
    build.add_argument("--target_cpu_features", default="release", choices=["release", "native", "default"])
    for name in ("--bazel_path", "--clang_path", "--local_xla_path"):
        build.add_argument(name, default="")
    for name in ("--bazel_options", "--bazel_startup_options"):
        build.add_argument(name, action="append", default=[])
    return parser.parse_args()


def bazel_options(arguments: argparse.Namespace) -> list[str]:
    options = [
        f"--repo_env=HERMETIC_PYTHON_VERSION={arguments.python_version}",
        f"--repo_env=PACKAGING_PYTHON={Path(sys.executable).resolve()}",
    ]
    if arguments.local_xla_path:
        options.append(f"--override_repository=xla={Path(arguments.local_xla_path).resolve()}")
    if arguments.clang_path:
        options.append(f"--repo_env=CC={arguments.clang_path}")
    if arguments.target_cpu_features == "native":
        options.append("--copt=-march=native")
    return options + arguments.bazel_options


def main() -> int | str:
    arguments = parse_arguments()
    bazel = shutil.which(arguments.bazel_path) or shutil.which("bazel")
    if not bazel:
        return "ERROR: Cannot find Bazel. Give --bazel_path."
    arguments.output_path.mkdir(parents=True, exist_ok=True)
    for wheel in arguments.wheels.split(","):
        if wheel not in WHEELS:
            return f"ERROR: Incorrect wheel name {wheel}. The practice project builds {' and '.join(WHEELS)}."
        target = f"//jaxlib/tools:{WHEELS[wheel]}_wheel"
        command = [bazel, *arguments.bazel_startup_options, "build", *bazel_options(arguments), target]
        print(f"Building the practice {WHEELS[wheel]} wheel: {shlex.join(command)}", flush=True)
        if code := subprocess.call(command):
            return code
        for built in Path("bazel-bin/jaxlib/tools/dist").glob(f"jax_practice_{WHEELS[wheel]}-*.whl"):
            (arguments.output_path / built.name).unlink(missing_ok=True)
            shutil.copy2(built, arguments.output_path)
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
