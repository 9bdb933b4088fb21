// What the pjrt wheel exports. Its Python loader registers each function with JAX.
#include "xla/runtime/ops.h"

XLA_EXPORT_HANDLER(practice_add, xla::Add)
