"""Options that make Bazel quick, and that can't change what it builds."""

from pathlib import Path

from workbench.adapters.host import resources


def tuned_startup_options(build_folder: Path, output_base: str) -> list[str]:
    return [f"--output_user_root={build_folder / 'bazel'}", f"--output_base={output_base}"]


def tuned_options(build_folder: Path, toolchain: str, jobs: int | None) -> list[str]:
    """Return the options for `bazel build`.

    `toolchain` changes with whatever Bazel would not see change, such as a compiler that was upgraded in place.
    """
    return [
        f"--disk_cache={build_folder / 'disk-cache'}",
        f"--jobs={jobs or resources.build_jobs(resources.cores(), resources.memory())}",
        "--show_result=1",
        # An action that outlives a cancel must not put a result for the next run's files into the cache.
        "--experimental_guard_against_concurrent_changes",
        # These keep another toolchain's results out of every cache.
        f"--action_env=WORKBENCH_TOOLCHAIN={toolchain}",
        f"--host_action_env=WORKBENCH_TOOLCHAIN={toolchain}",
    ]
