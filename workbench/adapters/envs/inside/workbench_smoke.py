"""Tries the installed wheels one step at a time: workbench_smoke.py BACKEND [--plugins-must-load]

Each step is announced first, because several kinds of failure abort the process. A step's name is its function's.
"""

from __future__ import annotations

import faulthandler
import gc
import os
import sys
from collections.abc import Callable
from typing import Any

import workbench_evidence

# Sums of small integers are exact even where a GPU multiplies in reduced precision.
TOLERANCE = {"rtol": 1e-3, "atol": 1e-3}


def versions() -> None:
    from importlib import metadata

    import jax

    for package in metadata.distributions():
        if (package.name or "").lower().startswith("jax"):
            print(f"  {package.name} {package.version}")
    print(f"  imported from {os.path.dirname(jax.__file__)}")


def devices() -> None:
    evidence = workbench_evidence.gather(sys.argv[1])
    if evidence["problem"]:
        sys.exit(f"ERROR: {evidence['problem']}")
    if "--plugins-must-load" in sys.argv and evidence["plugin_warnings"]:
        sys.exit(f"ERROR: the plugin did not load: {evidence['plugin_warnings'][0]}")
    print(f"  {evidence['backend']}: {', '.join(evidence['devices'])}")


def matrix(size: int) -> Any:
    """Return a square array of small integers, as float32."""
    import numpy as np

    return (np.arange(size * size, dtype=np.float32).reshape(size, size) * 7 % 11) - 5


def compare(function: Callable[..., Any], expected: Any, *arguments: Any) -> None:
    """Run `function` under jit, and exit with an error unless it gives NumPy's `expected` result."""
    import jax
    import numpy as np

    # JAX runs asynchronously, so only reading the result proves that the device computed it.
    actual = np.asarray(jax.jit(function)(*arguments))
    if actual.shape != np.shape(expected) or not np.allclose(actual, expected, **TOLERANCE):
        sys.exit(f"ERROR: the result differs from NumPy's:\n{actual}\nwhere NumPy has\n{expected}")


def elementwise() -> None:
    import jax.numpy as jnp
    import numpy as np

    x = matrix(16)
    compare(lambda a: jnp.tanh(a) + 2 * a, np.tanh(x) + 2 * x, x)


def matmul() -> None:
    x = matrix(256)
    compare(lambda a: a @ a.T, x @ x.T, x)


def lu_and_cholesky() -> None:
    import jax
    import numpy as np

    x = matrix(16) @ matrix(16).T + 100 * np.eye(16, dtype=np.float32)

    def both(a: Any) -> Any:
        lu, _pivots, _permutation = jax.lax.linalg.lu(a)
        log_determinant = jax.numpy.log(abs(lu.diagonal())).sum()
        return jax.numpy.linalg.cholesky(a) + log_determinant

    compare(both, np.linalg.cholesky(x) + np.linalg.slogdet(x)[1], x)


def convolution() -> None:
    import jax
    import numpy as np

    image = matrix(16)
    kernel = matrix(3)
    expected = (np.lib.stride_tricks.sliding_window_view(image, (3, 3)) * kernel).sum((2, 3))
    compare(lambda a, k: jax.lax.conv(a[None, None], k[None, None], (1, 1), "VALID")[0, 0], expected, image, kernel)


def collective() -> None:
    import jax
    import numpy as np

    count = jax.device_count()
    if count == 1:
        print("  one device, so there is nothing to reduce across")
        return
    x = np.arange(count * 4, dtype=np.float32).reshape(count, 4)
    mesh = jax.sharding.Mesh(np.array(jax.devices()), ("i",))
    rows = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("i"))
    compare(lambda a: a.sum(0), x.sum(0), jax.device_put(x, rows))


def main() -> None:
    faulthandler.enable()
    gc.disable()
    workbench_evidence.listen()
    for step in (versions, devices, elementwise, matmul, lu_and_cholesky, convolution, collective):
        print(f"smoke step: {step.__name__}", flush=True)
        step()
    print("smoke test passed", flush=True)
    # As it exits, Python would search all of JAX for garbage, which takes a tenth of this script's time.
    gc.freeze()


if __name__ == "__main__":
    main()
