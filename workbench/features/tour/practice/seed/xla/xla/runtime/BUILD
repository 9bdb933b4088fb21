load("//xla:xla.default.bzl", "xla_cc_test")

package(default_visibility = ["//visibility:public"])

ELEMENTWISE = ["elementwise.cc"]

LINALG = [
    "matmul.cc",
    "reduce.cc",
]

cc_library(
    name = "ops",
    hdrs = ["ops.h"],
    deps = [
        "//xla:ffi",
        "//xla:util",
    ],
)

cc_library(
    name = "elementwise",
    srcs = ELEMENTWISE,
    deps = [":ops"],
)

cc_library(
    name = "linalg",
    srcs = glob(LINALG),
    deps = [":ops"],
)

# All of the runtime, with any file that you add.
cc_library(
    name = "runtime",
    srcs = glob(
        ["*.cc"],
        exclude = ELEMENTWISE + LINALG + ["*_test.cc"],
    ),
    deps = [
        ":elementwise",
        ":linalg",
        ":ops",
    ],
)

cc_library(
    name = "evaluate",
    hdrs = ["evaluate.h"],
    deps = [":ops"],
)
