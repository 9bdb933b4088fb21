"""The commands whose answers the recorder keeps. They run in the `work` folder, in this order."""

SMALL_WHEELS = "recipe.toml --build jax --wheel wheels/jaxlib-0.10.2-py3-none-any.whl"
MATRIX = "matrix recipe.toml --build jax --each-jax team/jax@good --each-jax team/jax@main --until build"
HALF_DONE_BISECTION = "bisect recipe.toml --good good --bad main --in jax --repeats 1"

# These tell what is stored, so the values must stay.
STORED = [
    *(f"show {number} --json" for number in (1, 2, 3, 4, 5, 7, 8, 12)),
    "runs -n 1 --json",
    "wait 1 --json",
    "wait 2",
    "wait 5",
    "wait 6",
    "cancel 4 --json",
    "logs 9 --json",
    "results 1 --json",
    "results 2 --failed --json",
    "hlo 3 --json",
    "hlo 3 3 --json",
    "hlo ../home/runs/3/hlo --json",
    "bisection --json",
    "bisection 1 --json",
    "grid 1 --json",
    "wheels --json",
    "envs --json",
    "inspect wheels/jaxlib-0.10.2-py3-none-any.whl --json",
    "commits team/jax@main -n 2 --json",
]
# These work something out, or depend on the machine, so only the fields and their types must stay.
WORKED_OUT = [
    "plan recipe.toml --build jaxlib --xla team/xla@main --json",
    "doctor recipe.toml --json",
    "explain 8 --json",
    "compare 1 2 --json",
    "report 2 --json",
    "gc --dry-run --limit 0 --json",
    "practice new --json",
    "export 11 exported --json",
    "show 6 --json",
    "gpus --from rocminfo.txt --json",
    "gpus --from no-gpu.txt --json",
    "show 999 --json",
    "run --no-such-flag --json",
    "run recipe.toml --backend rocm --rocm ./bin --gfx gfx942 --json",
    "plan recipe.toml --script",
    "results 2 --junit",
    "grid 1 --markdown",
    "grid 1 --junit",
    "completion bash",
]
# These start workers, or uv. Again only the fields and their types must stay.
NEW_WORK = [
    "rerun 12 --json",
    "verify --env small --json",
    "switch small 11 --json",
    "switch small --back --json",
    "exec --env small -- sh -c 'exit 9'",
    "rerun 8 --json",
    "run recipe.toml --until sources --json",
    f"{MATRIX} --json",
]
GROUPS = {"stored": STORED, "worked out": WORKED_OUT, "new work": NEW_WORK}
