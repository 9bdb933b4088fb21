"""Runs as Slurm jobs. Nothing stays on the login node: the jobs write the run's folder, and readers ask the queue."""
