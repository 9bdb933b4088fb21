import jax
import jax_practice_plugin as practice
import numpy as np


class TestAdd:
    def test_vectors(self) -> None:
        x, y = np.float32([1, 2, 3]), np.float32([10, 20, 30])
        np.testing.assert_allclose(practice.add(x, y), [11, 22, 33])

    def test_inside_jit(self) -> None:
        x = np.ones((2, 3), np.float32)
        np.testing.assert_allclose(jax.jit(lambda a: 2 * practice.add(a, a))(x), 4 * x)
