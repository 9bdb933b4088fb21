import io
import tarfile

import pytest

from tests.support.planning import recipe_of
from tests.support.stand_ins import make_wheel, program, rocm_tree, serve, touch
from workbench.adapters.host.rocm import find_rocm, rocm_at
from workbench.adapters.host.rocm_request import RocmRequest
from workbench.adapters.host.rocm_setup import choose_rocm, set_up_rocm
from workbench.base.errors import BadInput, WorkbenchError
from workbench.base.process import PlainConsole


def test_the_search_goes_in_order_and_resolves_links(tmp_path):
    opt = tmp_path / "opt"
    for version in ("7.2.0", "10.1.0"):
        rocm_tree(opt / f"rocm-{version}", version)
    assert find_rocm({}, opt).major == 10
    (opt / "rocm").symlink_to("rocm-7.2.0")
    assert find_rocm({}, opt).path == str(opt / "rocm-7.2.0")
    program(tmp_path / "bin/rocm-sdk", f"echo {rocm_tree(tmp_path / 'sdk', '7.13.0')}")
    assert find_rocm({"PATH": str(tmp_path / "bin")}, opt).version == "7.13.0"
    assert find_rocm({"ROCM_PATH": str(opt / "rocm-10.1.0"), "PATH": str(tmp_path / "bin")}, opt).version == "10.1.0"


def test_a_distribution_keeps_its_parts_elsewhere(tmp_path):
    usr = tmp_path / "usr"
    touch(
        usr,
        "include/rocm_version.h",
        "lib64/rocm/llvm/bin/ld.lld",
        "lib64/rocm/llvm/lib/clang/19/amdgcn/bitcode/ocml.bc",
    )
    (usr / "include/rocm_version.h").write_text(
        "".join(f"#define ROCM_VERSION_{n} 6\n" for n in ("MAJOR", "MINOR", "PATCH"))
    )
    program(usr / "bin/rocminfo", "")
    rocm = find_rocm({"PATH": str(usr / "bin")}, tmp_path / "opt")
    assert rocm.path == str(usr)
    assert rocm.version == "6.6.6"
    assert rocm.bitcode().name == "bitcode"
    assert rocm.variables("/bin")["LLVM_PATH"] == f"{usr}/lib64/rocm/llvm"


def test_an_upgrade_in_place_changes_the_fingerprint(tmp_path):
    before = rocm_at(rocm_tree(tmp_path)).fingerprint()
    assert rocm_at(tmp_path).fingerprint() == before
    (tmp_path / "lib/libamdhip64.so").write_text("newer")
    assert rocm_at(tmp_path).fingerprint() != before


def tarball(path, files):
    with tarfile.open(path, "w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return path


def set_up(home, targets=(), **flags):
    recipe = recipe_of(**flags)
    pending = choose_rocm(home, recipe.rocm_request, list(targets))
    assert pending.is_pending
    set_up_rocm(home, recipe.rocm_request, list(targets), pending.folder, PlainConsole(print))
    done = choose_rocm(home, recipe.rocm_request, list(targets))
    assert not done.is_pending
    return done.rocm


def test_tarballs_stand_side_by_side_with_amdgcn_linked(home, tmp_path):
    for version in ("7.13.0", "10.1.0"):
        tarball(
            tmp_path / f"rock-{version}.tar.gz",
            {".info/version": version.encode(), "lib/llvm/amdgcn/bitcode/ocml.bc": b""},
        )
    with serve(tmp_path) as url:
        rocms = [set_up(home, rocm=tmp_path / "rock-7.13.0.tar.gz"), set_up(home, rocm=f"{url}/rock-10.1.0.tar.gz")]
    assert [rocm.major for rocm in rocms] == [7, 10]
    assert all(rocm.has("amdgcn/bitcode/ocml.bc") for rocm in rocms)


def test_a_bad_archive_leaves_nothing_behind(home, tmp_path):
    escaping = tarball(tmp_path / "escaping.tar.gz", {"../../../outside": b"x"})
    whole = tarball(tmp_path / "whole.tar.gz", {"lib/a": bytes(range(256)) * 5000}).read_bytes()
    (cut := tmp_path / "cut.tar.gz").write_bytes(whole[: len(whole) // 2])
    for archive in (escaping, cut):
        with pytest.raises(WorkbenchError, match="Can't unpack"):
            set_up(home, rocm=archive)
    assert [path for path in home.build.rglob("*") if path.is_file() and path.suffix != ".lock"] == []


_SDK = """
import pathlib, sys
def main():
    root = pathlib.Path(__file__).parent / "root"
    if sys.argv[1] == "init":
        (root / ".info").mkdir(parents=True)
        (root / ".info/version").write_text("7.13.0")
        (root / "devices").write_text(" ".join(sorted(p.name for p in root.parent.glob("device_gfx????"))))
    else:
        print(root)
"""


def test_the_pip_sdk_comes_from_the_chosen_index_with_a_device_for_each_target(home, tmp_path):
    devices = ["device-gfx1200", "device-gfx1201", "device-gfx942"]
    extras = "".join(f"Provides-Extra: {name}\n" for name in ("libraries", "devel", *devices))
    needs = [f'{name}; extra == "{name}"' for name in devices]
    make_wheel(tmp_path / "index/rocm", "rocm", "7.13.0", {"sdk.py": _SDK}, needs, extras, "rocm-sdk = sdk:main")
    for name in devices:
        make_wheel(tmp_path / f"index/{name}", name, "1")
    with serve(tmp_path / "index") as url:
        rocm = set_up(home, ["gfx1200", "gfx1201"], rocm="pip:7.13.0", rocm_index_url=url)
        assert rocm.version == "7.13.0"
        assert rocm.find("devices").read_text() == "device_gfx1200 device_gfx1201"
        # PyPI has a placeholder of this version.
        with pytest.raises(WorkbenchError, match="could not be installed"):
            set_up(home, rocm="pip:0.1.0", rocm_index_url=url)


def test_the_pip_sdk_is_never_taken_from_pypi(home):
    with pytest.raises(BadInput, match="placeholders"):
        choose_rocm(home, RocmRequest("pip:7.13.0"), [])
