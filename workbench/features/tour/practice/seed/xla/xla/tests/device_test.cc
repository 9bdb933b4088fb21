// This stands for the tests that upstream runs once on each backend. It computes nothing on a GPU.
#include <gtest/gtest.h>

#include <cstdlib>
#include <string>

namespace {

TEST(Device, IsGivenOnlyToGpuTests) {
  const char* mask = std::getenv("HIP_VISIBLE_DEVICES");
  if (mask == nullptr) GTEST_SKIP() << "nothing has chosen the GPUs";
  const bool is_for_gpu = std::string(std::getenv("XLA_TEST_DEVICE_TYPE")) == "gpu";
  EXPECT_EQ(std::string(mask) != "-1", is_for_gpu);
}

}  // namespace
