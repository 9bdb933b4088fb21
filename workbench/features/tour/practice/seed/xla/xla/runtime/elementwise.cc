#include "xla/runtime/ops.h"

namespace xla {

void Add(const Call& call) {
  Array x = call.input(0), y = call.input(1), out = call.output();
  for (int64_t i = 0; i < out.size(); ++i) out.data[i] = x.data[i] + y.data[i];
}

}  // namespace xla
