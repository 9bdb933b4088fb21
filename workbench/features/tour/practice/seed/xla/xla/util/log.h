#pragma once

#include <cstdio>
#include <cstdlib>
#include <cstring>

// Prints one line with its place in the source: XLA_LOG("size is %d", size);
#define XLA_LOG(format, ...) std::fprintf(stderr, "I %s:%d] " format "\n", __FILE__, __LINE__, ##__VA_ARGS__)

// Prints it only when asked to, as with TF_CPP_VMODULE=reduce=1 for reduce.cc.
#define XLA_VLOG(level, ...) (xla::LogLevel(__FILE__) >= (level) ? XLA_LOG(__VA_ARGS__) : 0)

namespace xla {

inline int LogLevel(const char* path) {
  const char* name = std::strrchr(path, '/') + 1;
  const size_t length = std::strcspn(name, ".");
  for (const char* entry = std::getenv("TF_CPP_VMODULE"); entry; entry = std::strchr(entry, ',')) {
    if (*entry == ',') ++entry;
    if (std::strncmp(entry, name, length) == 0 && entry[length] == '=') return std::atoi(entry + length + 1);
  }
  const char* for_all = std::getenv("TF_CPP_MAX_VLOG_LEVEL");
  return for_all ? std::atoi(for_all) : 0;
}

}  // namespace xla
