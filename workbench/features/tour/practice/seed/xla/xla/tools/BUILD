load("//xla:xla.default.bzl", "lit_test_suite")

cc_binary(
    name = "hlo-opt",
    srcs = ["hlo_opt.cc"],
    deps = [
        "//xla/runtime",
        "//xla/runtime:evaluate",
    ],
)

lit_test_suite(
    name = "hlo_opt_tests",
    srcs = glob(["tests/*.hlo"]),
    tools = [":hlo-opt"],
)
