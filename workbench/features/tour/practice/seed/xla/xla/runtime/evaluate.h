// Calls an operation without JAX, for the tests and the tools.
#pragma once

#include <vector>

#include "xla/runtime/ops.h"

namespace xla {

struct Literal {
  std::vector<int64_t> dims;
  std::vector<float> values;
};

inline std::vector<float> Evaluate(void (*operation)(const Call&), std::vector<Literal> inputs,
                                   std::vector<int64_t> output_dims) {
  const int64_t input_count = inputs.size();
  size_t output_size = 1;
  for (int64_t dim : output_dims) output_size *= dim;
  inputs.push_back({output_dims, std::vector<float>(output_size)});

  std::vector<abi::Buffer> buffers;
  for (Literal& literal : inputs) {
    buffers.push_back({{}, 0, literal.values.data(), static_cast<int64_t>(literal.dims.size()), literal.dims.data()});
  }
  std::vector<abi::Buffer*> pointers;
  for (abi::Buffer& buffer : buffers) pointers.push_back(&buffer);

  abi::CallFrame frame = {};
  frame.inputs = {{}, input_count, nullptr, pointers.data()};
  frame.outputs = {{}, 1, nullptr, &pointers.back()};
  operation(Call(&frame));
  return inputs.back().values;
}

}  // namespace xla
