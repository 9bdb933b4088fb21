// The part of XLA's foreign function interface that this runtime uses. The field order is fixed by XLA.
#pragma once

#include <cstddef>
#include <cstdint>

namespace xla {
namespace abi {

struct Extension {
  size_t size;
  int kind;
  Extension* next;
};

struct Versioned {
  size_t size;
  Extension* extensions;
};

struct Metadata {
  size_t size;
  Versioned version;
  int major, minor;
  uint32_t traits;
};

struct MetadataRequest {
  Extension base;
  Metadata* answer;
};

struct Buffer {
  Versioned base;
  int dtype;
  void* data;
  int64_t rank;
  int64_t* dims;
};

struct Buffers {
  Versioned base;
  int64_t count;
  int* kinds;
  Buffer** items;
};

struct CallFrame {
  Versioned base;
  const void* api;
  void* context;
  int stage;
  Buffers inputs, outputs;
};

}  // namespace abi

// A float32 array in row-major order.
struct Array {
  float* data;
  int64_t rank;
  const int64_t* dims;

  int64_t size() const {
    int64_t count = 1;
    for (int64_t axis = 0; axis < rank; ++axis) count *= dims[axis];
    return count;
  }
};

class Call {
 public:
  explicit Call(const abi::CallFrame* frame) : frame_(frame) {}
  Array input(int index) const { return View(frame_->inputs.items[index]); }
  Array output() const { return View(frame_->outputs.items[0]); }

 private:
  static Array View(const abi::Buffer* buffer) {
    return {static_cast<float*>(buffer->data), buffer->rank, buffer->dims};
  }
  const abi::CallFrame* frame_;
};

// JAX calls a handler once to ask for its version, and after that to run it.
inline void* Dispatch(abi::CallFrame* frame, void (*run)(const Call&)) {
  constexpr int kMetadataRequest = 1;
  abi::Extension* extension = frame->base.extensions;
  if (extension != nullptr && extension->kind == kMetadataRequest) {
    abi::Metadata* answer = reinterpret_cast<abi::MetadataRequest*>(extension)->answer;
    answer->version = {sizeof(abi::Versioned) + 2 * sizeof(int), nullptr};
    answer->major = 0;
    answer->minor = 1;
    answer->traits = 0;
  } else {
    run(Call(frame));
  }
  return nullptr;
}

}  // namespace xla

#define XLA_EXPORT_HANDLER(name, function) \
  extern "C" void* name(xla::abi::CallFrame* frame) { return xla::Dispatch(frame, function); }
