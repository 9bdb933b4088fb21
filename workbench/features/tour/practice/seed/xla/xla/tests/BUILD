load("//xla:xla.default.bzl", "xla_test")

xla_test(
    name = "device_test",
    srcs = ["device_test.cc"],
    deps = [],
)
