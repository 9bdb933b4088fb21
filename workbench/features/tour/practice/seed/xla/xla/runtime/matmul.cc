#include "xla/runtime/ops.h"

namespace xla {

void MatMul(const Call& call) {
  Array a = call.input(0), b = call.input(1), out = call.output();
  const int64_t rows = a.dims[0], depth = a.dims[1], columns = b.dims[1];
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      float cell = 0;
      for (int64_t k = 0; k < depth; ++k) cell += a.data[row * depth + k] * b.data[k * columns + column];
      out.data[row * columns + column] = cell;
    }
  }
}

}  // namespace xla
