// Kernels that live in JAX and not in XLA, as upstream's solvers do. They go into the plugin wheel.
#include "xla/ffi/call.h"

namespace {

void Trace(const xla::Call& call) {
  xla::Array matrix = call.input(0);
  float total = 0;
  for (int64_t i = 0; i < matrix.dims[0]; ++i) total += matrix.data[i * matrix.dims[1] + i];
  call.output().data[0] = total;
}

}  // namespace

XLA_EXPORT_HANDLER(practice_trace, Trace)
