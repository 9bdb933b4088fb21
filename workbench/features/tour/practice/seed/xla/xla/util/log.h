#pragma once

#include <cstdio>

// Prints one line with its place in the source: XLA_LOG("size is %d", size);
#define XLA_LOG(format, ...) std::fprintf(stderr, "I %s:%d] " format "\n", __FILE__, __LINE__, ##__VA_ARGS__)
