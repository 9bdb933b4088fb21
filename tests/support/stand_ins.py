"""Stand-ins for what a machine without an AMD GPU lacks."""

import functools
import http.server
import os
import shutil
import threading
import zipfile
from contextlib import contextmanager
from pathlib import Path

from workbench.adapters.host import resources, tools
from workbench.adapters.host.resources import GIB
from workbench.engine.planning.checks.rocm import HEADERS

# As much of jax as the test runner asks for.
STAND_IN_JAX = """
from types import SimpleNamespace
def devices():
    return [SimpleNamespace(device_kind="cpu", client=SimpleNamespace(platform="cpu", platform_version=""))]
"""


def agent(name, kind="GPU", marketing="AMD Instinct", units=304, apu=False, uuid="GPU-XX"):
    """Return what rocminfo prints for one CPU or GPU."""
    memory_properties = "APU" if apu else ""
    text = (
        f"*******\nAgent 1\n*******\n  Name:     {name}     \n  Uuid:  {uuid}\n  Marketing Name:   {marketing}   \n"
        f"  Device Type:  {kind}\n  Compute Unit:  {units}\n  Memory Properties: {memory_properties}\n"
        f"      Size:   {64 * 1024 * 1024}(0x4000000) KB\n"
    )
    if kind == "GPU":
        text += f"      Name:  amdgcn-amd-amdhsa--{name}:xnack-\n      Name:  amdgcn-amd-amdhsa--gfx9-4-generic\n"
    return text


def listing(*agents):
    return (
        "\x1b[37mROCk module is loaded\x1b[0m\nHSA Agents\n"
        + agent("Some CPU", "CPU")
        + "".join(agents)
        + "*** Done ***\n"
    )


def program(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def rocm_tree(root, version="7.2.0"):
    touch(root, *(choices[0] for choices in HEADERS.values()), "include/roctracer/roctracer.h", ".info/version")
    touch(
        root, "amdgcn/bitcode/ocml.bc", "llvm/bin/ld.lld", "lib/libamdhip64.so", "lib/rocblas/library/Lazy_gfx942.dat"
    )
    touch(root, "include/hipblas/hipblas.h", "include/hipblaslt/hipblaslt.h", "include/rccl/rccl.h")
    touch(root, "lib/libMIOpen.so", "lib/libhipblaslt.so", "lib/librccl.so", "lib/librocblas.so")
    (root / ".info/version").write_text(f"{version}-17\n")
    return root


class StandInMachine:
    def __init__(self, root, monkeypatch):
        self.root = root
        self.patch = monkeypatch
        self.rocm = rocm_tree(root / "rocm")
        self.bin = root / "bin"
        self.gpus("gfx942")
        self.clang(18)
        program(self.bin / "bazel", 'echo "bazel ${USE_BAZEL_VERSION:-7.7.0}"')
        program(self.bin / "patchelf", "")
        monkeypatch.setenv("ROCM_PATH", str(self.rocm))
        monkeypatch.setenv("PATH", f"{self.bin}:{os.environ['PATH']}")
        monkeypatch.setattr(tools, "UPSTREAM_CLANG", str(self.bin / "clang"))
        monkeypatch.setattr(resources, "memory", lambda: 256 * GIB)
        monkeypatch.setattr(resources, "cores", lambda: 16)
        monkeypatch.setattr(resources, "free_space", lambda _path: 1000 * GIB)
        monkeypatch.setattr(resources, "shared_memory", lambda: 16 * GIB)

    def gpus(self, *targets, card="AMD Instinct"):
        """Like the real one, this rocminfo lists only what ROCR_VISIBLE_DEVICES leaves."""
        for index, target in enumerate(targets):
            (self.root / f"gpu{index}").write_text(agent(target, marketing=card, uuid=f"GPU-{index:04x}"))
        every = ",".join(map(str, range(len(targets))))
        loop = f'for n in $(echo "${{ROCR_VISIBLE_DEVICES-{every}}}" | tr , " "); do cat {self.root}/gpu$n; done'
        program(self.rocm / "bin/rocminfo", f'echo HSA Agents; {loop}; echo "*** Done ***"')

    def rocminfo_says(self, text):
        program(self.rocm / "bin/rocminfo", f"cat <<'END'\n{text}\nEND")

    def clang(self, major):
        for name in ("clang", "clang++"):
            program(self.bin / name, f"echo {major}")

    def hide(self, *names):
        """As if these programs were not installed."""
        which = shutil.which
        self.patch.setattr(
            shutil, "which", lambda name, **how: None if Path(name).name in names else which(name, **how)
        )


def make_wheel(folder, name, version, files=None, requires=(), extra_metadata="", scripts="", tag="py3-none-any"):
    stem = f"{name.replace('-', '_')}-{version}"
    needs = "".join(f"Requires-Dist: {need}\n" for need in requires)
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{extra_metadata}{needs}"
    contents = {
        **(files or {f"{name.replace('-', '_')}/__init__.py": f"version = {version!r}\n"}),
        f"{stem}.dist-info/METADATA": metadata,
        f"{stem}.dist-info/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        f"{stem}.dist-info/entry_points.txt": f"[console_scripts]\n{scripts}\n",
    }
    record = "".join(f"{path},sha256=x,{len(text)}\n" for path, text in contents.items())
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path := folder / f"{stem}-{tag}.whl", "w") as wheel:
        for member, text in (contents | {f"{stem}.dist-info/RECORD": f"{record}{stem}.dist-info/RECORD,,\n"}).items():
            wheel.writestr(zipfile.ZipInfo(member), text)
    return path


class _Quiet(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextmanager
def serve(folder):
    """A folder over HTTP on loopback. Its listings serve as a package index and as a page of links."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(_Quiet, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
