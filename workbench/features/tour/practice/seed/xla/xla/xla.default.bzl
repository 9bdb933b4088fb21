"""The macros that declare tests. Their targets are named and tagged as upstream's are."""

_BACKENDS = {
    "cpu": ("cpu", []),
    "gpu": ("amdgpu_any", ["gpu", "requires-gpu-amd", "rocm-only"]),
}

def xla_cc_test(name, deps, **settings):
    native.cc_test(name = name, deps = deps + ["@com_google_googletest//:gtest_main"], **settings)

def xla_test(name, backends = ["cpu", "gpu"], tags = [], **settings):
    """Makes NAME_cpu and NAME_amdgpu_any."""
    for backend in backends:
        suffix, backend_tags = _BACKENDS[backend]
        xla_cc_test(
            name = "%s_%s" % (name, suffix),
            tags = tags + backend_tags + ["xla_" + suffix],
            env = {"XLA_TEST_DEVICE_TYPE": backend},
            **settings
        )

def lit_test_suite(name, srcs, tools, tags = []):
    """Makes FILE.test for each file."""
    for file in srcs:
        native.sh_test(
            name = file + ".test",
            srcs = ["//xla:run_lit.sh"],
            args = ["$(rootpath %s)" % label for label in [file] + tools],
            data = [file] + tools,
            tags = tags,
        )
    native.test_suite(name = name, tests = [file + ".test" for file in srcs])
