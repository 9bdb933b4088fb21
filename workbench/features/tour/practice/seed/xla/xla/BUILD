package(default_visibility = ["//visibility:public"])

exports_files(["run_lit.sh"])

cc_library(
    name = "ffi",
    hdrs = ["ffi/call.h"],
)

cc_library(
    name = "util",
    hdrs = glob([
        "util/*.h",
    ]),
)

cc_library(
    name = "runtime",
    deps = ["//xla/runtime"],
)

cc_library(
    name = "plugin",
    srcs = ["pjrt/plugin.cc"],
    deps = [":runtime"],
    alwayslink = True,
)
