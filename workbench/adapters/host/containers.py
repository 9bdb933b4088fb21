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

_PROBE = r"""
echo "path=$PATH"; echo "libc=$(getconf GNU_LIBC_VERSION)"; echo "machine=$(uname -m)"
for name in gcc g++ patchelf gdb rocgdb; do echo "$name=$(command -v $name)"; done
for clang in /usr/lib/llvm-18/bin/clang $(command -v clang-18) $(command -v clang); do
  [ -x "$clang" ] && echo "clang=$clang" && echo "clang_major=$(echo __clang_major__ | "$clang" -E -P -)" && break
done
for python in /opt/python/cp3*/bin/python $(command -v python3) /usr/local/bin/python3.1? /usr/bin/python3.1?; do
  [ -x "$python" ] && "$python" -I -S -c 'import sys, sysconfig
threading = "-ft" * bool(sysconfig.get_config_var("Py_GIL_DISABLED"))
print("python%d.%d%s=%s" % (*sys.version_info[:2], threading, sys.executable))'
done
rocm="${ROCM_PATH:-/opt/rocm}"
[ -d "$rocm" ] && echo "rocm=$(cd "$rocm" && pwd -P)" &&
  echo "rocm_version=$(cat "$rocm/.info/version" || rocm-sdk version ||
    awk '/define HIP_VERSION_M(AJ|IN)OR/ { printf "%s.", $3 }' "$rocm/include/hip/hip_version.h")"
echo probed=yes
"""
_GPU_DEVICES = ("dev/kfd", "dev/dri", "dev/dxg")


class Image(Stored, kw_only=True):
    id: str
    facts: dict[str, str]

    @property
    def pythons(self) -> dict[str, str]:
        """By version, oldest first."""
        found = {name[6:]: path for name, path in self.facts.items() if re.fullmatch(r"python3\.[1-9]\d(-ft)?", name)}
        return dict(sorted(found.items()))

    @property
    def own_python(self) -> str:
        """The one that runs build.py."""
        return self.pythons.get("3.12") or next((p for v, p in reversed(self.pythons.items()) if "ft" not in v), "")

    @property
    def platform(self) -> str:
        return f"{self.facts.get('machine')} {self.facts.get('libc')}"


class Engine:
    def __init__(self, home: Home, options: Iterable[str] = ()) -> None:
        self.home = home
        self.options = [*home.settings.container_options, *options]
        self.argv = (
            list(home.settings.container_engine) or [name for name in ("podman", "docker") if shutil.which(name)][:1]
        )
        if not self.argv or not shutil.which(self.argv[0]):
            missing = f"{self.argv[0]} is not installed." if self.argv else "Neither Podman nor Docker is installed."
            raise NotReady(missing, "Install it, or set container_engine in the settings.")

    @cached_property
    def is_podman(self) -> bool:
        """The docker command may be Podman under another name."""
        return "podman" in (output_of([self.argv[0], "--version"]) or "").lower()

    def image_id(self, name: str) -> str | None:
        done = capture([*self.argv, "image", "inspect", "--format={{.Id}}", name], timeout=120)
        said = done.stderr.decode(errors="replace").strip()
        if done.returncode and not re.search(r"(?i)no such (image|object)|not known|unable to find", said):
            raise NotReady(f"{self.argv[0]} does not answer: {said[-300:]}", "Start it, or check that you may use it.")
        return None if done.returncode else done.stdout.decode().strip().removeprefix("sha256:")

    def inspect_image(self, name: str) -> Image | None:
        """None when the image is not here yet. Each image is asked once."""
        if (identity := self.image_id(name)) is None:
            return None
        answer = self.home.cache / "images" / f"{identity}.json"
        if image := load(answer, Image):
            return image
        probe = Step(
            StageName.SOURCES, "/", ["/bin/sh", "-c", _PROBE], isolated=True, container=self.container(identity)
        )
        done = capture(probe.command(), timeout=300)
        # The first Python of each version counts.
        facts = dict(reversed(re.findall(r"^([\w.+-]+)=(.+)", done.stdout.decode(errors="replace"), re.MULTILINE)))
        if "probed" not in facts:
            said = done.stderr.decode(errors="replace").strip()[-400:]
            raise NotReady(f"A container of {name} does not start: {said}", "See Containers in docs/teams.md.")
        image = Image(id=identity, facts=facts)
        if not current_preview():
            save(answer, image)
        return image

    def container(self, image: str) -> Container:
        # Bazel times out without an init process, which also passes our signals on.
        options = ["--rm", "--init", "--entrypoint=", "--security-opt=label=disable", *self._as_this_user]
        if not any(option.startswith(("--network", "--net=")) for option in self.options):
            options.append("--network=host")
        return Container(self.argv, image, [*options, *self.options])

    @cached_property
    def _as_this_user(self) -> list[str]:
        if self.is_podman:
            return ["--userns=keep-id"] if os.getuid() else ["--user=0:0"]
        # In rootless Docker, the container's root is this user.
        is_rootless = "rootless" in (output_of([*self.argv, "info", "--format={{.SecurityOptions}}"]) or "")
        return ["--user=0:0" if is_rootless else f"--user={os.getuid()}:{os.getgid()}"]

    def gpu_options(self, root: Path = Path("/")) -> list[str]:
        devices = [root / name for name in _GPU_DEVICES if (root / name).exists()]
        files = [file for device in devices for file in (device.glob("render*") if device.is_dir() else [device])]
        groups = sorted({str(file.stat().st_gid) for file in files} - {"0"})
        groups = ["keep-groups"] if self.is_podman and os.getuid() else groups
        options = [*(f"--device={device}" for device in devices), *(f"--group-add={group}" for group in groups)]
        return [*options, "--ipc=host", "--security-opt=seccomp=unconfined"]


def mounted(container: Container, *folders: str | Path, read_only: bool = False) -> Container:
    """Each folder has the same path inside, so that logs, wheels and environments read alike on both sides."""
    taken = {option.split(":")[1] for option in container.options if option.startswith("--volume=") and ":" in option}
    new = [folder for folder in dict.fromkeys(map(str, folders)) if folder not in taken and folder != "/"]
    return container.with_options(*(f"--volume={folder}:{folder}{':ro' * read_only}" for folder in new))


def labelled(container: Container, label: str) -> Container:
    return msgspec.structs.replace(container, label=label)


def _running(container: Container) -> list[str]:
    return (
        output_of([*container.engine, "ps", "--quiet", f"--filter=label=workbench={container.label}"]) or ""
    ).split()


def remove_containers(container: Container, names: Iterable[str] = ()) -> None:
    """The named ones, or all with this label. Ending the engine's client would leave them running."""
    if names := list(names) or _running(container):
        capture([*container.engine, "kill", *names], timeout=60)
        capture([*container.engine, "rm", "--force", *names], timeout=60)


def container_pids(container: Container) -> list[int]:
    names = _running(container)
    said = output_of([*container.engine, "inspect", "--format={{.State.Pid}}", *names]) if names else ""
    return [int(word) for word in (said or "").split() if word.isdecimal() and word != "0"]
