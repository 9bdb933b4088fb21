#include <gtest/gtest.h>

#include "xla/runtime/evaluate.h"

namespace {

using Values = std::vector<float>;

TEST(Add, Vectors) { EXPECT_EQ(xla::Evaluate(xla::Add, {{{2}, {1, 2}}, {{2}, {10, 20}}}, {2}), (Values{11, 22})); }

TEST(Relu, DropsNegatives) { EXPECT_EQ(xla::Evaluate(xla::Relu, {{{3}, {-1, 0, 2}}}, {3}), (Values{0, 0, 2})); }

}  // namespace
