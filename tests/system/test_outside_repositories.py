"""Real Bazel, on builds that read a folder which is not among their sources."""

from tests.support.repos import Repo

# No reading of the build files can tell where this leads.
HIDDEN_RULE = """
def _beside(context):
    for entry in context.path("/" + context.attr.folder).readdir():
        context.symlink(entry, entry.basename)

beside = repository_rule(_beside, attrs = {"folder": attr.string()})
"""
LIBRARY = 'cc_library(name = "a", srcs = ["a.cc"], visibility = ["//visibility:public"])\n'


def origins(record):
    return {wheel["origin"] for wheel in record["wheels"] if wheel["kind"] in ("plugin", "pjrt")}


def test_a_broken_outside_folder_fails_the_build_and_the_ordinary_build_is_still_reused(practice, tmp_path):
    def build(code=0):
        return practice.run("--xla=./p/xla", "--until=build", code=code)

    outside = Repo(tmp_path / "outside")
    workspace = (practice.jax.path / "WORKSPACE").read_text()
    practice.xla.replace("xla/BUILD", 'deps = [":runtime"]', 'deps = [":runtime", "@outside//:a"]')
    practice.jax.write({"beside.bzl": HIDDEN_RULE, "BUILD": ""})
    for rule in (
        f'local_repository(name = "outside", path = "{outside}")',
        f'load("//:beside.bzl", "beside")\nbeside(name = "outside", folder = "{str(outside)[1:]}")',
    ):
        outside.write({"WORKSPACE": "", "BUILD": LIBRARY, "a.cc": "int a;"})
        practice.jax.write({"WORKSPACE": f"{workspace}\n{rule}\n"})
        assert any(str(outside) in warning for warning in build()["warnings"])
        assert "never reused" in str(practice.json("plan", "p/recipe.toml", "--xla=./p/xla", "--until=build")["checks"])
        outside.write({"a.cc": "broken"})
        assert build(code=1)["error"]["kind"] == "build"

    practice.xla.replace("xla/BUILD", ', "@outside//:a"', "")
    assert origins(build()) == {"built"}
    assert origins(build()) == {"stored"}
