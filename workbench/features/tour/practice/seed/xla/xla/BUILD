package(default_visibility = ["//visibility:public"])

cc_library(
    name = "ffi",
    hdrs = ["ffi/call.h"],
)

cc_library(
    name = "runtime",
    srcs = glob(["runtime/*.cc"]),
    hdrs = glob([
        "runtime/*.h",
        "util/*.h",
    ]),
    deps = [":ffi"],
)

cc_library(
    name = "plugin",
    srcs = ["pjrt/plugin.cc"],
    deps = [":runtime"],
    alwayslink = True,
)
