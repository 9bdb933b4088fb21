package(default_visibility = ["//visibility:public"])

exports_files(["__init__.py"])

cc_binary(
    name = "_kernels.so",
    srcs = ["kernels.cc"],
    linkshared = True,
    deps = ["@xla//xla:ffi"],
)
