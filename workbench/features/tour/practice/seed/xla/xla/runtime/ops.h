#pragma once

#include "xla/ffi/call.h"

namespace xla {

void Add(const Call& call);

}  // namespace xla
