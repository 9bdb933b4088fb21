"""Will it fit? MaxText's real training step is compiled for absent GPUs, and its memory is held against theirs."""
