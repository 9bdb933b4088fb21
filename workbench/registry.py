"""The features. Nothing else lists them. Their order is that of their flags and commands in `--help`."""

from workbench.engine.features import install
from workbench.features import (
    ab,
    bisect,
    command,
    commits,
    compare,
    dashboard,
    environments,
    export,
    history,
    hlo,
    jax_tests,
    lab,
    launch,
    machine,
    matrix,
    maxtext,
    nodes,
    slurm,
    tour,
    trace,
    wheels,
    xla_tests,
)

FEATURES = [
    tour.FEATURE,
    launch.FEATURE,
    commits.FEATURE,
    wheels.FEATURE,
    jax_tests.FEATURE,
    xla_tests.FEATURE,
    command.FEATURE,
    environments.FEATURE,
    maxtext.FEATURE,
    hlo.FEATURE,
    trace.FEATURE,
    lab.FEATURE,
    slurm.FEATURE,
    nodes.FEATURE,
    bisect.FEATURE,
    matrix.FEATURE,
    history.FEATURE,
    dashboard.FEATURE,
    compare.FEATURE,
    ab.FEATURE,
    machine.FEATURE,
    export.FEATURE,
]


def install_features() -> None:
    install(FEATURES)
