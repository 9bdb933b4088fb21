import os
import platform
import struct
import subprocess
import sys
import zlib

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from tests.support.stand_ins import make_wheel, serve
from workbench.adapters.store.prebuilt import Prebuilt, obtain
from workbench.adapters.store.wheels import Store
from workbench.adapters.upstream.gfx import GENERIC, KIND
from workbench.adapters.upstream.workarounds import Situation, workarounds_for
from workbench.adapters.wheels.audit import audit
from workbench.adapters.wheels.fatbin import targets_in
from workbench.adapters.wheels.inspection import inspect_wheel
from workbench.adapters.wheels.metadata import declared_requirements, mismatches
from workbench.base.errors import BadInput, WorkbenchError
from workbench.base.process import PlainConsole
from workbench.base.storage import file_sha256
from workbench.features.wheels.intake import patched_copy
from workbench.features.wheels.model import PlannedWheel


def bundle(targets):
    names = [
        b"host-x86_64-unknown-linux-gnu-",
        *(f"hipv4-amdgcn-amd-amdhsa--{target}:xnack-".encode() for target in targets),
    ]
    entries = b"".join(struct.pack("<QQQ", 4096, index, len(name)) + name for index, name in enumerate(names))
    return b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(names)) + entries + b"code for amdgcn-amd-amdhsa--gfx803"


def compressed(data, version, method):
    body = zstandard.compress(data) if method else zlib.compress(data)
    return (b"CCOB" + struct.pack("<HH", version, method)).ljust({1: 20, 2: 24, 3: 32}[version], b"\0") + body


forms = st.sampled_from([None, (1, 0), (2, 0), (2, 1), (3, 1)])


@given(st.lists(st.tuples(st.lists(st.sampled_from([*KIND, *GENERIC])), forms), max_size=3), st.binary(max_size=40))
def test_targets_are_read_from_plain_and_compressed_bundles(bundles, noise):
    parts = [compressed(bundle(targets), *form) if form else bundle(targets) for targets, form in bundles]
    expected = {target for targets, _ in bundles for target in targets}
    assert targets_in(b"\0\0".join([*parts, b"CCOB" + noise])) == expected


@pytest.mark.parametrize("debug", [False, True])
def test_inspect_reads_a_real_library(tmp_path, debug):
    data = ",".join(map(str, compressed(bundle(["gfx90a", "gfx9-4-generic"]), 2, 1)))
    source = f'__attribute__((section(".hip_fatbin"), used)) unsigned char code[] = {{{data}}};'
    argv = [
        "c++",
        "-xc++",
        "-shared",
        "-fPIC",
        *["-g"] * debug,
        "-",
        "-Wl,--no-as-needed",
        "-lm",
        "-o",
        tmp_path / "a.so",
    ]
    subprocess.run(argv, input=source.encode(), check=True)
    found = inspect_wheel(
        make_wheel(tmp_path, "jax-rocm7-pjrt", "1.2", {"p/a.so": (tmp_path / "a.so").read_bytes(), "b.so": "text"})
    )
    assert found.name == "jax-rocm7-pjrt"
    assert found.version == "1.2"
    assert found.targets == ["gfx9-4-generic", "gfx90a"]
    assert "libm.so.6" in found.needs
    assert found.debug_info == debug


def test_wheels_are_checked_against_each_other(tmp_path):
    plugin = make_wheel(tmp_path, "jax-rocm7-plugin", "2", requires=["jax-rocm7-pjrt==2", "jaxlib==9; extra == 'x'"])
    others = [
        make_wheel(tmp_path, *name)
        for name in (("jax-rocm7-pjrt", "2"), ("jax-rocm7-pjrt", "1"), ("jax-rocm60-pjrt", "2"))
    ]
    assert [len(mismatches([plugin, pjrt, make_wheel(tmp_path, "jaxlib", "1")], "3.12")) for pjrt in others] == [
        0,
        1,
        1,
    ]


def test_the_store_takes_only_whole_wheels_and_notices_damage(home, tmp_path):
    store, wheel = Store(home), make_wheel(tmp_path, "jax", "1")
    (half := tmp_path / "jax-2-py3-none-any.whl").write_bytes(wheel.read_bytes()[:100])
    with pytest.raises(BadInput):
        store.add("half", "jax", half, {}, run=1)
    entry = store.add("key", "jax", wheel, {}, run=1)
    assert store.entries() == [entry]
    assert store.is_whole(entry)

    store.file(entry).chmod(0o644)
    store.file(entry).write_bytes(bytes(entry.size))
    os.utime(store.file(entry), (entry.created + 1,) * 2)
    assert not store.is_whole(entry)
    assert store.is_whole(store.add("key", "jax", wheel, {}, run=2))


@pytest.mark.process
def test_prebuilt_wheels_come_from_an_index_links_a_file_or_a_url(home, tmp_path):
    folder = tmp_path / "index/jax-rocm7-pjrt"
    exact, post = (make_wheel(folder, "jax-rocm7-pjrt", version) for version in ("1.0", "2.0.post1"))
    make_wheel(folder, "jax-rocm7-pjrt", "1.0.post1")

    def get(version, **place):
        wanted = Prebuilt("pjrt", "jax-rocm7-pjrt", version, sys.executable, "cp311", is_private=True, **place)
        return obtain(Store(home), wanted, PlainConsole(print)).name

    with serve(tmp_path / "index") as url:
        assert (
            get("1.0", index_url=url) == get("1.0", find_links=[str(folder)]) == get("", file=str(exact)) == exact.name
        )
        assert get("2.0", index_url=url) == get("", file=f"{url}/jax-rocm7-pjrt/{post.name}") == post.name
        with pytest.raises(WorkbenchError, match=r"No prebuilt jax-rocm7-pjrt 3\.0"):
            get("3.0", find_links=[str(folder)])
        with pytest.raises(WorkbenchError, match=r"Try --prebuilt-version 3\.0\.0,"):
            get("3.0.0.1", find_links=[str(folder)])
    assert get("1.0", index_url=url) == exact.name, "what an index gave is kept, and works offline"


@pytest.mark.parametrize(
    ("tag", "is_true"), [("manylinux2010_{}", False), ("manylinux_2_99_{}", True), ("linux_{}", True)]
)
def test_auditwheel_catches_a_tag_that_promises_too_old_a_glibc(tmp_path, tag, is_true):
    source = "#include <sys/random.h>\nlong f(void* p) { return getrandom(p, 1, 0); }"
    subprocess.run(["gcc", "-shared", "-xc", "-", "-o", tmp_path / "a.so"], input=source, text=True, check=True)
    files = {"pjrt/a.so": (tmp_path / "a.so").read_bytes()}
    found = audit(make_wheel(tmp_path, "pjrt", "1", files, tag=f"py3-none-{tag.format(platform.machine())}"))
    assert found.is_true == is_true
    assert found.fits.startswith("manylinux_2_2")


def test_a_patched_copy_that_was_damaged_is_made_again(home, tmp_path):
    store = Store(home)
    workaround = next(each for each in workarounds_for(Situation("0.10.2", "jax-rocm10")) if each.wheel_files)
    files = dict.fromkeys(workaround.wheel_files, "['jax_rocm7_plugin']\n\"jax_rocm7_plugin\"")
    entry = store.add("key", "jaxlib", make_wheel(tmp_path, "jaxlib", "0.10.2", files), {}, run=None)
    planned = PlannedWheel("jaxlib", "", None, {}, "", "", workarounds=[workaround.id])
    patched = patched_copy(store, entry, planned)
    assert patched.key != entry.key
    file = store.file(patched)
    file.chmod(0o644)
    file.write_bytes(bytes(patched.size))
    os.utime(file, (patched.created + 9,) * 2)
    assert file_sha256(store.file(patched_copy(store, entry, planned))) == patched.sha256


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_requirements_are_read_from_any_valid_metadata_and_never_from_its_description(newline):
    lines = [
        "Name: jax",
        "requires-dist: numpy",
        "Requires-Dist: scipy;",
        " os_name == 'posix'",
        "",
        "Requires-Dist: no",
    ]
    assert declared_requirements(newline.join(lines)) == ["numpy", "scipy; os_name == 'posix'"]
