"""Slurm jobs that version 0.1.0 queued run this module."""

import sys

from workbench.features.slurm.on_node import main

if __name__ == "__main__":
    sys.exit(main())
