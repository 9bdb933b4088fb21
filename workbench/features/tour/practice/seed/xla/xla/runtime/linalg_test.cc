#include <gtest/gtest.h>

#include "xla/runtime/evaluate.h"

namespace {

using Values = std::vector<float>;

float SumOf(Values values) {
  const int64_t size = values.size();
  XLA_VLOG(1, "summing %d values", static_cast<int>(size));
  return xla::Evaluate(xla::Sum, {{{size}, values}}, {})[0];
}

TEST(Sum, EvenLength) { EXPECT_EQ(SumOf({1, 2, 3, 4}), 10); }

TEST(Sum, OddLength) { EXPECT_EQ(SumOf({1, 2, 3}), 6); }

TEST(MatMul, Square) {
  Values product = xla::Evaluate(xla::MatMul, {{{2, 2}, {1, 2, 3, 4}}, {{2, 2}, {5, 6, 7, 8}}}, {2, 2});
  EXPECT_EQ(product, (Values{19, 22, 43, 50}));
}

TEST(MatMul, RowTimesColumn) {
  EXPECT_EQ(xla::Evaluate(xla::MatMul, {{{1, 3}, {1, 2, 3}}, {{3, 1}, {4, 5, 6}}}, {1, 1}), Values{32});
}

}  // namespace
