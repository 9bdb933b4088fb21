"""A recipe: all that the user chose for a run. It has the keys that the engine reads, and features add theirs."""

from collections.abc import Collection
from operator import add
from typing import Any, Self, TypeVar

from workbench.adapters.envs.request import EnvRequest
from workbench.adapters.host.rocm_request import RocmRequest
from workbench.adapters.sources.spec import PINNED, within
from workbench.base.json_values import JsonObject
from workbench.base.settings import Settings
from workbench.base.vocabulary import Backend
from workbench.engine.recipe import readers
from workbench.engine.recipe.keys import (
    ALWAYS_STORED,
    KEYS,
    EnumKey,
    Group,
    Key,
    ListKey,
    NamesKey,
    NumberKey,
    Options,
    SwitchKey,
    TextKey,
    register_keys,
)

GroupOfKeys = TypeVar("GroupOfKeys", bound=Options)

SOURCE_KEYS = ("jax", "xla", "plugin_repo")
ON_TOP_KEYS = ("replay", "cherry_pick", "patch")
DEBUG_KEYS = ("xla_log", "dump_hlo", "dump_modules", "dump_passes", "backtrace", "profile")
MANYLINUX = "manylinux"


class Recipe(Options, JsonObject):
    """It never changes. Read a feature's keys as `recipe[JaxTestOptions].retries`."""

    # The sources
    jax = TextKey(
        0,
        "SOURCE",
        "REPO@REF, a REF of the default repository, a working tree, or 'fitting'.",
        label="JAX",
        group=Group.SOURCE,
        read=readers.source,
        merge=within,
    )
    xla = TextKey(
        1,
        "SOURCE",
        "Given like JAX's. By default 'pinned': the commit that JAX names.",
        label="XLA",
        group=Group.SOURCE,
        default=PINNED,
        read=readers.source,
        merge=within,
    )
    plugin_repo = TextKey(
        2,
        "SOURCE",
        "rocm-jax. Chosen for you when the JAX commit needs it.",
        label="rocm-jax",
        read=readers.source,
        merge=within,
    )
    cherry_pick = ListKey(
        3,
        "xla:COMMIT",
        "A commit, A..B or pr/N to apply on top of xla: or jax:.",
        label="Cherry-picks",
        group=Group.ON_TOP,
        read=readers.commit_to_apply,
        is_personal=True,
    )
    patch = ListKey(
        4,
        "xla:FILE",
        "A patch to apply on top of xla: or jax:, after the cherry-picks.",
        label="Patches",
        group=Group.ON_TOP,
        read=readers.patch,
        is_personal=True,
    )
    replay = ListKey(
        41,
        "xla:COMMIT",
        "A fork's commit to apply first. If it conflicts, it is dropped.",
        label="Fork commits",
        group=Group.ON_TOP,
        read=readers.commit_to_apply,
        is_personal=True,
    )

    # The machine
    backend = EnumKey(
        11,
        "BACKEND",
        "rocm, cpu, or offline, which only compiles for a GPU.",
        label="Run on",
        group=Group.HARDWARE,
        default=Backend.ROCM,
    )
    gfx = NamesKey(
        10,
        "LIST",
        "gfx targets, cards or TheRock families. Detected by default.",
        label="Targets",
        group=Group.HARDWARE,
        read=readers.gfx,
    )
    topology = TextKey(
        77,
        "HOSTSxGPUS",
        "Offline: the absent machine, as in 2x8. By default one GPU, or 1x8 for a training.",
        label="Offline hosts",
        group=Group.GPUS,
        read=readers.topology,
    )
    gpu_spec = TextKey(
        78,
        "FILE",
        "Offline: a dump's gpu_target_config.pbtxt, in place of our description.",
        label="Offline GPU",
        group=Group.GPUS,
        read=readers.path,
    )
    gpus = NamesKey(
        12,
        "LIST",
        "Which GPUs to use, as 'workbench gpus' numbers them, or any:N for N idle ones.",
        label="Use GPUs",
        group=Group.GPUS,
        is_personal=True,
    )
    rocm = TextKey(
        13,
        "ROCM",
        "A ROCm folder, a TheRock tarball (file or URL) or pip:VERSION.",
        label="ROCm",
        group=Group.HARDWARE,
        read=readers.path_or_url,
    )
    rocm_index_url = TextKey(
        14, "URL", "The index for pip:VERSION.", label="ROCm index", group=Group.PREBUILT, is_free_text=True
    )
    rocm_find_links = TextKey(
        15,
        "URL",
        "A page or folder with the wheels for pip:VERSION.",
        label="ROCm links",
        group=Group.PREBUILT,
        read=readers.path_or_url,
        is_free_text=True,
    )
    rocm_major = NumberKey[int | None](
        16,
        "N",
        "Names the ROCm wheels where no ROCm is installed.",
        label="ROCm major",
        group=Group.GPUS,
        default=None,
        least=6,
    )
    clang = TextKey(31, "PATH", "The compiler.", label="Compiler", group=Group.BAZEL, read=readers.program)
    container = TextKey(
        53,
        "IMAGE",
        "Build and test in this image. 'manylinux' is made from upstream's.",
        label="Image",
        group=Group.PLACE,
        read=readers.image,
    )
    container_option = ListKey(
        54,
        "OPT",
        "Anything else for docker run or podman run.",
        label="Run options",
        group=Group.PLACE,
        is_free_text=True,
        is_personal=True,
    )
    image_source = TextKey(
        55,
        "SOURCE",
        "The rocm-jax whose Dockerfile makes the manylinux image.",
        label="Image source",
        group=Group.PLACE,
        read=readers.source,
    )
    skip_check = NamesKey(
        29, "ID", "Overrule one check.", label="Skip checks", read=readers.lower_case, is_personal=True
    )

    # The environment
    python = TextKey(
        17, "VERSION_OR_PATH", "The environment's Python.", label="Python", group=Group.HARDWARE, read=readers.program
    )
    env = TextKey(
        18,
        "NAME",
        "An environment of the workbench's own.",
        label="Name",
        group=Group.ENVIRONMENT,
        read=readers.name,
        replaces=["into", "installed"],
        is_personal=True,
    )
    into = TextKey(
        19,
        "PYTHON",
        "Install into this existing Python instead.",
        label="Own Python",
        group=Group.ENVIRONMENT,
        read=readers.program,
        replaces=["env", "installed"],
        is_personal=True,
    )
    installed = TextKey(
        104,
        "PYTHON",
        "Use the JAX in this Python as it is, and install nothing.",
        label="As installed",
        group=Group.ENVIRONMENT,
        read=readers.program,
        replaces=["env", "into"],
        is_personal=True,
    )
    plugin_package = TextKey(
        38,
        "NAME",
        "The package name of a plugin that is not ROCm's.",
        label="Other plugin",
        read=readers.name,
    )
    set_env = ListKey(
        28,
        "NAME=VALUE",
        "A variable for the tests or the command.",
        label="Variables",
        group=Group.ENVIRONMENT,
        read=readers.variable,
        merge=add,
        is_free_text=True,
        is_personal=True,
    )
    xla_flag = ListKey(
        90,
        "FLAG",
        "One of XLA_FLAGS, for the tests, the command or the module.",
        label="XLA flags",
        group=Group.ENVIRONMENT,
        read=readers.xla_flag,
        merge=add,
        is_free_text=True,
        separator=r"\s+(?=--xla)",
    )
    fresh = SwitchKey(76, "", "Reuse no earlier result, not even a smoke test's.", label="Reuse nothing")

    # The debug switches
    xla_log = NamesKey(
        47,
        "MODULE=LEVEL",
        "XLA's logs from a source file, or from 'all'.",
        label="XLA logs",
        group=Group.DEBUGGING,
        read=readers.log_level,
    )
    dump_hlo = SwitchKey(48, "", "Keep HLO dumps with the run.", label="HLO dumps", group=Group.DEBUGGING)
    dump_modules = TextKey(
        49,
        "REGEX",
        "Dump only the HLO modules that match.",
        label="Dump modules",
        group=Group.DEBUGGING,
        read=readers.regex,
    )
    dump_passes = TextKey(
        50,
        "REGEX",
        "Also dump after the passes that match; 'all' for every one.",
        label="Dump passes",
        group=Group.DEBUGGING,
        read=readers.regex,
    )
    backtrace = SwitchKey(
        51, "", "Run under gdb, for a native backtrace of a crash.", label="gdb backtrace", group=Group.DEBUGGING
    )
    profile = SwitchKey(
        52, "", "Keep a trace from JAX's profiler with the run.", label="Profile", group=Group.DEBUGGING
    )

    def __init__(self, **values: Any) -> None:
        super().__init__({name: value for name, value in values.items() if not _is_unset(KEYS[name], value)})

    def __getitem__(self, options: type[GroupOfKeys]) -> GroupOfKeys:
        return options(self.values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Recipe) and self.chosen_values() == other.chosen_values()

    def __repr__(self) -> str:
        return f"Recipe({self.chosen_values()})"

    def value(self, name: str) -> Any:
        """Return the value of any feature's key."""
        return KEYS[name].value_in(self.values)

    def chosen_values(self) -> dict[str, Any]:
        """Return the values that differ from their defaults."""
        return {name: value for name, value in self.to_json().items() if value != KEYS[name].default}

    def replace(self, **changes: Any) -> Self:
        return type(self)(**{**self.values, **changes})

    def without(self, *names: str) -> Self:
        """Return the recipe with these keys at their defaults."""
        return type(self)(**{name: value for name, value in self.values.items() if name not in names})

    def only_for(self, command: str) -> Self:
        """Return the recipe without the keys that belong to other commands."""
        return self.without(*(name for name in self.values if not KEYS[name].is_read_by(command)))

    def with_settings(self, settings: Settings) -> Self:
        changes: dict[str, Any] = {}
        for options in {KEYS[name].owner for name in self.values} - {Recipe}:
            changes |= self[options].values_from_settings(settings)
        return self.replace(**changes)

    def to_json(self) -> dict[str, Any]:
        stored = {**ALWAYS_STORED, **self.values}
        return {name: stored[name] for name in sorted(stored, key=lambda name: KEYS[name].position)}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        return cls(**{name: KEYS[name].from_json(value) for name, value in fields.items() if name in KEYS})

    def free_text_fields(self) -> Collection[str]:
        return [name for name in self.values if KEYS[name].is_free_text]

    def words(self) -> list[str]:
        """Return each text and each item of a list."""
        words = []
        for value in self.to_json().values():
            if isinstance(value, list):
                words += value
            elif isinstance(value, str):
                words.append(value)
        return words

    def variables(self) -> dict[str, str]:
        return dict(entry.split("=", 1) for entry in self.set_env)

    @property
    def rocm_request(self) -> RocmRequest:
        return RocmRequest(self.rocm, self.rocm_index_url, self.rocm_find_links)

    @property
    def own_python(self) -> str:
        """The user's own Python that the run uses, whether or not it installs there."""
        return self.into or self.installed

    @property
    def env_request(self) -> EnvRequest:
        purpose = self.plugin_package or self.backend
        return EnvRequest(self.env, self.own_python, self.python, bool(self.container), purpose)

    @property
    def is_offline(self) -> bool:
        return self.backend == Backend.OFFLINE

    @property
    def loads_rocm_plugin(self) -> bool:
        return self.backend in (Backend.ROCM, Backend.OFFLINE)

    @property
    def dumps_hlo(self) -> bool:
        return self.dump_hlo or bool(self.dump_modules or self.dump_passes)


def _is_unset(key: Key[Any], value: Any) -> bool:
    """A default that the user typed out stays in the stored recipe, as it does in those of version 0.1.0."""
    return value is key.default or (not value and value == key.default)


register_keys(Recipe)
