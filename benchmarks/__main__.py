"""Measures every speed goal, and prints the table that docs/performance.md holds."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks import ab, app, explaining, fit, lab, loop, suite, trace, watching, xla_tests
from benchmarks.bench import Bench
from workbench.adapters.bazel.server import stop_server, stop_servers_under
from workbench.base.storage import remove_tree

_ALL = (
    loop.edit_loop,
    loop.going_back,
    loop.new_environment,
    loop.watched_build,
    xla_tests.xla_test_loop,
    xla_tests.affected_tests,
    watching.idle_watch,
    app.large_logs,
    explaining.explaining,
    app.many_runs,
    app.key_presses,
    app.first_commits,
    app.idle_home,
    app.start_up,
    lab.shrinking,
    lab.first_nan,
    ab.published_regression,
    ab.false_alarms,
    ab.cost_of_a_pair,
    trace.large_profiles,
    fit.published_fits,
    suite.other_files,
    suite.smoke_suite,
)
BENCHMARKS = {benchmark.__name__: benchmark for benchmark in _ALL}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"only these: {', '.join(BENCHMARKS)}")
    parser.add_argument("--skip", action="append", default=[], choices=BENCHMARKS, metavar="NAME")
    parser.add_argument("--jax", default="jax-ml/jax", help="a JAX repository; a local clone saves the download")
    parser.add_argument("--xla", default="ROCm/xla", help="likewise, an XLA repository with its history")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark {unknown.pop()}")
    if missing := [program for program in ("lnav", "tig") if not shutil.which(program)]:
        parser.error(f"install {' and '.join(missing)} first")
    folder = Path(tempfile.mkdtemp(prefix="workbench-bench-"))
    jax = str(Path(arguments.jax).resolve()) if Path(arguments.jax).is_dir() else arguments.jax
    xla = str(Path(arguments.xla).resolve()) if Path(arguments.xla).is_dir() else arguments.xla
    bench = Bench(folder, jax, xla, arguments.rounds)
    names = [name for name in arguments.names or BENCHMARKS if name not in arguments.skip]
    all_hold = True
    print("| Work | Against | Ours | Theirs | Ratio | Target | Holds |\n|---|---|---|---|---|---|---|", flush=True)
    try:
        for name in names:
            for row in BENCHMARKS[name](bench):
                all_hold &= row.holds
                print(row, flush=True)
    finally:
        stop_servers_under(folder / "home/cache/build")
        for output_base in folder.glob("by-hand/bazel/*"):
            stop_server(output_base)
        remove_tree(folder)
    return 0 if all_hold else 1


if __name__ == "__main__":
    sys.exit(main())
