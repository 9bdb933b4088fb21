"""Build and test JAX and XLA for AMD GPUs. The Python modules are internal."""

import atexit
import gc

# Python looks for garbage after every 700 new objects, but most of ours live until the process ends.
# This stands here because it is the imports that gain most.
gc.set_threshold(100_000)
# As it exits, Python would search all that was imported for garbage. That is a tenth of a quick command's time.
atexit.register(gc.freeze)
