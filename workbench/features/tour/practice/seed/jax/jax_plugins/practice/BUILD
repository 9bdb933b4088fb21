package(default_visibility = ["//visibility:public"])

exports_files(["__init__.py"])

cc_binary(
    name = "xla_practice_plugin.so",
    linkopts = ["-Wl,--no-undefined"],
    linkshared = True,
    deps = ["@xla//xla:plugin"],
)
