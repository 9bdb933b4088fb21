import jax_practice_plugin as practice
import numpy as np


def test_trace() -> None:
    assert practice.trace(np.arange(9, dtype=np.float32).reshape(3, 3)) == 12
