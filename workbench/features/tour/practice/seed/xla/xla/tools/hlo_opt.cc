// hlo-opt FILE folds constants: it prints each line such as "total = sum 1 2" as "total = constant 3".
#include <cstdio>
#include <cstring>

#include "xla/runtime/evaluate.h"

int main(int argc, char** argv) {
  std::FILE* file = argc == 2 ? std::fopen(argv[1], "r") : nullptr;
  if (file == nullptr) {
    std::fprintf(stderr, "usage: hlo-opt FILE\n");
    return 2;
  }
  char line[1000], name[100], operation[100];
  int read;
  while (std::fgets(line, sizeof(line), file)) {
    if (line[0] == '/' || std::sscanf(line, "%99s = %99s%n", name, operation, &read) != 2) continue;
    std::vector<float> values;
    float value;
    for (char* rest = line + read; std::sscanf(rest, "%f%n", &value, &read) == 1; rest += read) values.push_back(value);
    const std::vector<int64_t> dims = {static_cast<int64_t>(values.size())};
    if (std::strcmp(operation, "sum") == 0) {
      values = xla::Evaluate(xla::Sum, {{dims, values}}, {});
    } else if (std::strcmp(operation, "relu") == 0) {
      values = xla::Evaluate(xla::Relu, {{dims, values}}, dims);
    } else {
      std::fprintf(stderr, "INVALID_ARGUMENT: there is no operation %s\n", operation);
      return 1;
    }
    std::printf("%s = constant", name);
    for (float result : values) std::printf(" %g", result);
    std::printf("\n");
  }
  return 0;
}
