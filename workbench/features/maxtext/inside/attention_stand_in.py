"""Takes the place of Transformer Engine's fused attention, which can't be loaded without a GPU.

It computes nothing. Its two custom calls take and give the same large buffers as the real ones, which is all that
the memory depends on. XLA compiles such unknown calls under --xla_gpu_mock_custom_calls.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import jax
from jax.ad_checkpoint import checkpoint_name
from jax.sharding import PartitionSpec

FORWARD = "attention_stand_in_forward"
BACKWARD = "attention_stand_in_backward"
# The axes of MaxText's mesh that split the examples, and those that split the heads.
BATCH_AXES = ("data", "fsdp", "fsdp_transpose", "expert")
HEAD_AXES = ("tensor", "tensor_transpose", "tensor_sequence")
# MaxText's policies for rematerialisation know attention's results by this name.
SAVED_AS = "context"


def axes_that_divide(size: int, names: Sequence[str], mesh: Any) -> tuple[str, ...]:
    """Return as many of these axes of the mesh as split `size` evenly."""
    chosen: tuple[str, ...] = ()
    for name in names:
        parts = math.prod(mesh.shape.get(each, 1) for each in (*chosen, name))
        if mesh.shape.get(name, 1) > 1 and size % parts == 0:
            chosen += (name,)
    return chosen


def custom_call(name: str, results: Sequence[Any], *operands: Any) -> tuple[Any, ...]:
    shapes = [jax.ShapeDtypeStruct(result.shape, result.dtype) for result in results]
    # A pipeline maps its layers over its stages.
    return tuple(jax.ffi.ffi_call(name, shapes, vmap_method="broadcast_all")(*operands))


class FusedAttention:
    """Its arrays are [batch, length, heads, width]. Under context parallelism, each GPU gathers all keys and values."""

    def __init__(self, mesh: Any, context_axis: str, query: Any, key: Any) -> None:
        self._mesh = mesh
        self._context = axes_that_divide(query.shape[1], [context_axis], mesh)
        batch = axes_that_divide(query.shape[0], [axis for axis in BATCH_AXES if axis != context_axis], mesh)
        heads = axes_that_divide(key.shape[2], HEAD_AXES, mesh)
        self._array = PartitionSpec(batch, self._context, heads)
        self._row_sums = PartitionSpec(batch, heads, self._context)

    def forward(self, query: Any, key: Any, value: Any) -> tuple[Any, Any]:
        """Return the output, and what the backward pass needs."""
        run = self._on_each_gpu(self._forward_call, (self._array,) * 3, (self._array, self._row_sums))
        output, row_sums = checkpoint_name(run(query, key, value), SAVED_AS)
        return output, (query, key, value, output, row_sums)

    def backward(self, saved: Any, gradient: Any) -> Any:
        inputs = (*(self._array,) * 4, self._row_sums, self._array)
        return self._on_each_gpu(self._backward_call, inputs, (self._array,) * 3)(*saved, gradient)

    def _on_each_gpu(self, function: Any, inputs: Any, outputs: Any) -> Any:
        return jax.shard_map(function, mesh=self._mesh, in_specs=inputs, out_specs=outputs, check_vma=False)

    def _forward_call(self, query: Any, key: Any, value: Any) -> tuple[Any, ...]:
        batch, length, heads, _ = query.shape
        output = jax.ShapeDtypeStruct((batch, length, heads, value.shape[-1]), query.dtype)
        row_sums = jax.ShapeDtypeStruct((batch, heads, length), "float32")
        return custom_call(FORWARD, [output, row_sums], query, self._gathered(key), self._gathered(value))

    def _backward_call(self, query: Any, key: Any, value: Any, *others: Any) -> tuple[Any, ...]:
        inputs = [query, self._gathered(key), self._gathered(value)]
        of_query, of_key, of_value = custom_call(BACKWARD, inputs, *inputs, *others)
        return of_query, self._scattered(of_key), self._scattered(of_value)

    def _gathered(self, array: Any) -> Any:
        return jax.lax.all_gather(array, self._context, axis=1, tiled=True) if self._context else array

    def _scattered(self, array: Any) -> Any:
        return jax.lax.psum_scatter(array, self._context, scatter_dimension=1, tiled=True) if self._context else array


def attention(layer: Any, query: Any, key: Any, value: Any, *_masks: Any, **_options: Any) -> Any:
    """Take the place of the method AttentionOp.cudnn_flash_attention."""
    context_axis = getattr(layer.config, "context_sharding", "context")
    fused = FusedAttention(layer.mesh, context_axis, query, key)
    differentiable = jax.custom_vjp(lambda *inputs: fused.forward(*inputs)[0])
    differentiable.defvjp(fused.forward, fused.backward)
    return differentiable(query, key, value)
