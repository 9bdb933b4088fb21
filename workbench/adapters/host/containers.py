"""Docker and Podman: what an image holds, and how its containers are started."""

import os
import re
import shutil
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import msgspec

from workbench.base.errors import NotReady
from workbench.base.preview import current_preview
from workbench.base.process import Container, Step, capture, output_of
from workbench.base.settings import Home
from workbench.base.storage import Stored, load, save
from workbench.base.vocabulary import StageName

# Runs in a container of an image, and prints a NAME=VALUE line for each fact about it.
_PROBE = r"""
echo "path=$PATH"; echo "libc=$(getconf GNU_LIBC_VERSION)"; echo "machine=$(uname -m)"
for name in gcc g++ patchelf gdb rocgdb; do echo "$name=$(command -v $name)"; done
for clang in /usr/lib/llvm-18/bin/clang $(command -v clang-18) $(command -v clang); do
  [ -x "$clang" ] && echo "clang=$clang" && echo "clang_major=$(echo __clang_major__ | "$clang" -E -P -)" && break
done
for python in /opt/python/cp3*/bin/python $(command -v python3) /usr/local/bin/python3.1? /usr/bin/python3.1?; do
  [ -x "$python" ] && "$python" -I -S -c 'import sys, sysconfig
threading = "-ft" if sysconfig.get_config_var("Py_GIL_DISABLED") else ""
print("python%d.%d%s=%s" % (*sys.version_info[:2], threading, sys.executable))'
done
rocm="${ROCM_PATH:-/opt/rocm}"
[ -d "$rocm" ] && echo "rocm=$(cd "$rocm" && pwd -P)" &&
  echo "rocm_version=$(cat "$rocm/.info/version" || rocm-sdk version ||
    awk '/define HIP_VERSION_M(AJ|IN)OR/ { printf "%s.", $3 }' "$rocm/include/hip/hip_version.h")"
echo probed=yes
"""
_PYTHON_FACT = re.compile(r"python(?P<version>3\.[1-9]\d(-ft)?)")
_GPU_DEVICES = ("dev/kfd", "dev/dri", "dev/dxg")


class Image(Stored, kw_only=True):
    """An image's hash, and the facts that the probe found in it."""

    id: str
    facts: dict[str, str]

    @property
    def pythons(self) -> dict[str, str]:
        """The paths of its Pythons by version, oldest first."""
        pythons = {}
        for name, path in self.facts.items():
            if found := _PYTHON_FACT.fullmatch(name):
                pythons[found["version"]] = path
        return dict(sorted(pythons.items()))

    @property
    def own_python(self) -> str:
        """The Python that runs build.py: 3.12, or else the newest that is not free-threaded."""
        pythons = self.pythons
        if "3.12" in pythons:
            return pythons["3.12"]
        with_gil = [path for version, path in pythons.items() if not version.endswith("-ft")]
        return with_gil[-1] if with_gil else ""

    @property
    def platform(self) -> str:
        return f"{self.facts.get('machine')} {self.facts.get('libc')}"


class Engine:
    """Docker or Podman, with the user's own options for its containers."""

    def __init__(self, home: Home, options: Iterable[str] = ()) -> None:
        self.home = home
        self.options = [*home.settings.container_options, *options]
        self.argv = _engine_command(home)

    @cached_property
    def is_podman(self) -> bool:
        """Whether the engine is Podman, which may be installed under the name docker."""
        return "podman" in (output_of([self.argv[0], "--version"]) or "").lower()

    def image_id(self, name: str) -> str | None:
        """Return the hash of an image, or None when it has not been pulled."""
        done = capture([*self.argv, "image", "inspect", "--format={{.Id}}", name], timeout=120)
        if done.returncode == 0:
            return done.stdout.decode().strip().removeprefix("sha256:")
        reason = done.stderr.decode(errors="replace").strip()
        if re.search(r"(?i)no such (image|object)|not known|unable to find", reason):
            return None
        raise NotReady(f"{self.argv[0]} does not answer: {reason[-300:]}", "Start it, or check that you may use it.")

    def inspect_image(self, name: str) -> Image | None:
        """Return what an image holds, or None when it has not been pulled. Each image is probed only once."""
        image_id = self.image_id(name)
        if image_id is None:
            return None
        cached = self.home.cache / "images" / f"{image_id}.json"
        image = load(cached, Image)
        if image is None:
            image = Image(id=image_id, facts=self._probe(name, image_id))
            if not current_preview():
                save(cached, image)
        return image

    def _probe(self, name: str, image_id: str) -> dict[str, str]:
        argv = ["/bin/sh", "-c", _PROBE]
        probe = Step(StageName.SOURCES, "/", argv, isolated=True, container=self.container(image_id))
        done = capture(probe.command(), timeout=300)
        lines = re.findall(r"^([\w.+-]+)=(.+)", done.stdout.decode(errors="replace"), re.MULTILINE)
        # Reading from the end lets the first of several Pythons of one version count.
        facts = dict(reversed(lines))
        if "probed" not in facts:
            reason = done.stderr.decode(errors="replace").strip()[-400:]
            raise NotReady(f"A container of {name} does not start: {reason}", "See Containers in docs/teams.md.")
        return facts

    def container(self, image: str) -> Container:
        # Bazel times out without an init process, which also passes our signals on.
        options = ["--rm", "--init", "--entrypoint=", "--security-opt=label=disable", *self._as_this_user]
        if not any(option.startswith(("--network", "--net=")) for option in self.options):
            options.append("--network=host")
        return Container(self.argv, image, [*options, *self.options])

    @cached_property
    def _as_this_user(self) -> list[str]:
        """The options that make the files that a container writes belong to this user."""
        if self.is_podman:
            return ["--user=0:0"] if _is_root() else ["--userns=keep-id"]
        security_options = output_of([*self.argv, "info", "--format={{.SecurityOptions}}"]) or ""
        if "rootless" in security_options:
            # In rootless Docker, the container's root is this user.
            return ["--user=0:0"]
        return [f"--user={os.getuid()}:{os.getgid()}"]

    def gpu_options(self, root: Path = Path("/")) -> list[str]:
        """Return the options that give a container this machine's GPUs. `root` is where /dev is."""
        devices = [root / name for name in _GPU_DEVICES if (root / name).exists()]
        # Rootless Podman can't add a group of the host by its number.
        groups = ["keep-groups"] if self.is_podman and not _is_root() else _owning_groups(devices)
        options = [f"--device={device}" for device in devices]
        options += [f"--group-add={group}" for group in groups]
        return [*options, "--ipc=host", "--security-opt=seccomp=unconfined"]


def _engine_command(home: Home) -> list[str]:
    """Return the engine that the settings name, or else Podman, or else Docker."""
    fix = "Install it, or set container_engine in the settings."
    if command := list(home.settings.container_engine):
        if not shutil.which(command[0]):
            raise NotReady(f"{command[0]} is not installed.", fix)
        return command
    for name in ("podman", "docker"):
        if shutil.which(name):
            return [name]
    raise NotReady("Neither Podman nor Docker is installed.", fix)


def _is_root() -> bool:
    return os.getuid() == 0


def _owning_groups(devices: list[Path]) -> list[str]:
    """Return the ids of the groups, apart from root's, that own these devices or the render nodes in them."""
    files: list[Path] = []
    for device in devices:
        if device.is_dir():
            files += device.glob("render*")
        else:
            files.append(device)
    return sorted({str(file.stat().st_gid) for file in files} - {"0"})


def mounted(container: Container, *folders: str | Path, read_only: bool = False) -> Container:
    """Return the container with these folders mounted at their own paths, so that paths read alike on both sides."""
    volumes = [option for option in container.options if option.startswith("--volume=") and ":" in option]
    mount_points = {volume.split(":")[1] for volume in volumes}
    mode = ":ro" if read_only else ""
    new_folders = [folder for folder in dict.fromkeys(map(str, folders)) if folder not in (*mount_points, "/")]
    return container.with_options(*(f"--volume={folder}:{folder}{mode}" for folder in new_folders))


def labelled(container: Container, label: str) -> Container:
    return msgspec.structs.replace(container, label=label)


def _running_ids(container: Container) -> list[str]:
    output = output_of([*container.engine, "ps", "--quiet", f"--filter=label=workbench={container.label}"])
    return (output or "").split()


def remove_containers(container: Container, names: Iterable[str] = ()) -> None:
    """Remove the named containers, or else all with this label. Ending the engine's client leaves them running."""
    targets = list(names) or _running_ids(container)
    if targets:
        capture([*container.engine, "kill", *targets], timeout=60)
        capture([*container.engine, "rm", "--force", *targets], timeout=60)


def container_pids(container: Container) -> list[int]:
    """Return the host's id for the first process of each running container with this label."""
    ids = _running_ids(container)
    if not ids:
        return []
    output = output_of([*container.engine, "inspect", "--format={{.State.Pid}}", *ids]) or ""
    return [int(word) for word in output.split() if word.isdecimal() and word != "0"]
