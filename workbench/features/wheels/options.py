"""The recipe keys that say which wheels are built, and how."""

from pathlib import Path

from workbench.base.vocabulary import WheelKind
from workbench.engine.recipe import readers
from workbench.engine.recipe.keys import Group, ListKey, NamesKey, NumberKey, Options, TextKey


def _wheel_kind(_key: str, text: str, _base: Path) -> str:
    return text.lower().removeprefix("jax-rocm-")


class WheelOptions(Options):
    GROUP = Group.BAZEL

    build = NamesKey(
        5,
        "LIST",
        "Wheels to build. The others come prebuilt.",
        label="Wheels",
        group=Group.BUILD,
        default=["all"],
        choices=[*WheelKind, "all", "none"],
        read=_wheel_kind,
        is_always_stored=True,
    )
    prebuilt_version = TextKey(
        6, "V", "By default the last release that the commit descends from.", label="Release", group=Group.PREBUILT
    )
    index_url = TextKey(
        7, "URL", "The index for prebuilt wheels.", label="Index", group=Group.PREBUILT, is_free_text=True
    )
    find_links = ListKey(
        8,
        "URL",
        "A page or folder with prebuilt wheels.",
        label="Links",
        group=Group.PREBUILT,
        read=readers.path_or_url,
        is_free_text=True,
    )
    wheel = ListKey(
        9, "PATH_OR_URL", "A prebuilt wheel file.", label="Wheel files", group=Group.PREBUILT, read=readers.path_or_url
    )
    symbols = NamesKey(
        30,
        "DIR|all",
        "Debug symbols for a source folder, for XLA's 'gpu' code, or for all.",
        label="Debug info",
        group=Group.BUILD,
    )
    cpu_features = TextKey(
        32,
        "KIND",
        "release, native or default.",
        label="CPU features",
        default="release",
        choices=["release", "native", "default"],
    )
    jobs = NumberKey[int | None](
        33,
        "N",
        "Bazel's jobs. By default what the cores and memory allow.",
        label="Jobs",
        default=None,
        is_personal=True,
    )
    bazel = TextKey(
        34,
        "PATH",
        "The Bazel to use. By default a fitting one is found or fetched.",
        label="Bazel",
        read=readers.program,
    )
    bazel_option = ListKey(35, "OPT", "Anything else for Bazel.", label="Options", is_free_text=True)
    bazel_startup_option = ListKey(36, "OPT", "A startup option for Bazel.", label="Startup", is_free_text=True)
    build_command = ListKey(
        39,
        "WORD",
        "The build command, for a layout that the workbench does not know.",
        label="Own command",
        is_free_text=True,
    )
    wheel_dir = TextKey(
        40, "DIR", "Where that command leaves its wheels, from the JAX checkout.", label="Its wheels in"
    )
