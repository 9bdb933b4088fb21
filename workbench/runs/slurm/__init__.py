"""Only the way in for Slurm jobs that version 0.1.0 queued."""
