"""Slurm jobs that version 0.1.0 queued run this module."""

import sys

from workbench.worker import run_target

if __name__ == "__main__":
    sys.exit(run_target("workbench.features.slurm.on_node:run_job", sys.argv[1:]))
