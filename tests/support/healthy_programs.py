"""Runs thirty programs that no release gets wrong, so that XLA dumps them. It needs four CPU devices."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

MESH = Mesh(np.array(jax.devices()).reshape(2, 2), ("data", "model"))
TABLE = np.linspace(-1, 1, 32, dtype="float32")


def attention(x, w):
    scores = jnp.where(jnp.tri(len(x), dtype=bool), (x @ w) @ x.T / 32, -jnp.inf)
    return jax.nn.softmax(scores) @ x


def layers(x, w):
    return lax.scan(lambda h, scale: (jnp.tanh(h @ w / 8) * scale, h.sum()), x, w[0, :4])


def train_step(x, w):
    return w - 0.1 * jax.grad(lambda w: jnp.mean(layers(x, w)[0] ** 2))(w)


def normalise(x, w):
    return (x - x.mean(1, keepdims=True)) * lax.rsqrt(x.var(1, keepdims=True) + 0.01) * w[0]


def sort_rows(x, w):
    return jnp.sort(x @ w), jnp.argsort(x @ w)


def top_three(x, w):
    return lax.top_k(x @ w, 3)


def best_guess(x, w):
    return jnp.argmax(jax.nn.log_softmax(x @ w), axis=1)


def running_sum(x, w):
    return jnp.cumsum(x * w[0], axis=1), (x - x.mean()).sum()


def embed(x, w):
    rows = (jnp.abs(x[:, 0]) * 8).astype("int32")
    return w[rows], jnp.zeros_like(w).at[rows].add(x)


def convolve(x, w):
    return lax.conv(x[None, None], w[None, None, :3, :3], (1, 1), "SAME")


def halve_until_small(x, w):
    return lax.while_loop(lambda h: jnp.abs(h).max() > 1, lambda h: h / 2, x * w[0])


def either(x, w):
    return lax.cond(x[0, 0] > 0, lambda: x @ w, lambda: jnp.exp(x) * TABLE.astype(x.dtype))


def dropout(x, w):
    return jnp.where(jax.random.bernoulli(jax.random.key(0), 0.5, x.shape), x @ w, 0)


def sum_over_devices(x, w):
    specs = (PartitionSpec("data", "model"), PartitionSpec("model"))
    product = jax.shard_map(
        lambda x, w: lax.psum(x @ w, "model"), mesh=MESH, in_specs=specs, out_specs=PartitionSpec("data")
    )
    return product(x, w)


def run(function, kind, *, is_sharded=False):
    def named(x, w):
        return function(x, w)

    named.__name__ = f"healthy_{function.__name__}_{kind}{'_sharded' * is_sharded}"
    x, w = np.ones((16, 32), jnp.dtype(kind)), np.ones((32, 32), jnp.dtype(kind))
    if is_sharded:
        x = jax.device_put(x, NamedSharding(MESH, PartitionSpec("data")))
        w = jax.device_put(w, NamedSharding(MESH, PartitionSpec(None, "model")))
    jax.jit(named).lower(x, w).compile()


for each in (attention, layers, train_step, normalise, sort_rows, top_three, best_guess, running_sum, embed, convolve):
    run(each, "float32")
    run(each, "bfloat16")
for each in (halve_until_small, either, dropout):
    run(each, "float32")
for each in (attention, train_step, sort_rows, sum_over_devices):
    run(each, "float32", is_sharded=True)
for each in (layers, normalise, sum_over_devices):
    run(each, "bfloat16", is_sharded=True)
