#include "xla/runtime/ops.h"

namespace xla {

void Sum(const Call& call) {
  Array x = call.input(0);
  float total = 0;
  for (int64_t i = 0; i < x.size(); ++i) total += x.data[i];
  call.output().data[0] = total;
}

}  // namespace xla
