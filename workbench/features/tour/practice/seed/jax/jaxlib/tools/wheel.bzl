"""What a wheel's name depends on: the version in jax/version.py and the Python that was asked for."""

def _wheel_settings(context):
    version = context.read(context.attr._version).split('_version = "')[1].split('"')[0]
    if context.os.environ.get("ML_WHEEL_TYPE") != "release":
        version += ".dev0+selfbuilt"
    python, _, threading = context.os.environ["HERMETIC_PYTHON_VERSION"].replace(".", "").partition("-")
    context.file("BUILD")
    context.file("settings.bzl", "VERSION = %r\nPYTHON_TAG = %r\nMACHINE = %r\nPYTHON = %r\n" % (
        version,
        "cp%s-cp%s%s" % (python, python, "t" if threading else ""),
        context.execute(["uname", "-m"]).stdout.strip(),
        context.os.environ["PACKAGING_PYTHON"],
    ))

wheel_settings = repository_rule(
    _wheel_settings,
    attrs = {"_version": attr.label(default = "//jax:version.py")},
    environ = ["HERMETIC_PYTHON_VERSION", "ML_WHEEL_TYPE", "PACKAGING_PYTHON"],
)
