"""Packs files into a wheel: pack_wheel.py WHEEL FOLDER FILE... The same files always give the same bytes."""

import base64
import hashlib
import os
import sys
import zipfile


def main(wheel: str, folder: str, *paths: str) -> None:
    name, version, tag = os.path.basename(wheel).removesuffix(".whl").split("-", 2)
    info = f"{name}-{version}.dist-info"
    files = {}
    for path in paths:
        if not os.path.samefile(path, __file__):
            with open(path, "rb") as file:
                files[f"{folder}/{os.path.basename(path)}"] = file.read()
    metadata = f"Metadata-Version: 2.1\nName: {name.replace('_', '-')}\nVersion: {version}\n"
    if name.endswith("_plugin"):
        metadata += f"Requires-Dist: jax-practice-pjrt=={version}\n"
    else:
        files[f"{info}/entry_points.txt"] = b"[jax_plugins]\nxla_practice = jax_plugins.xla_practice\n"
    files[f"{info}/METADATA"] = metadata.encode()
    files[f"{info}/WHEEL"] = f"Wheel-Version: 1.0\nGenerator: practice\nRoot-Is-Purelib: false\nTag: {tag}\n".encode()
    record = ""
    for path, content in files.items():
        checksum = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
        record += f"{path},sha256={checksum},{len(content)}\n"
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()
    with zipfile.ZipFile(wheel, "w") as archive:
        for path, content in files.items():
            member = zipfile.ZipInfo(path)
            member.external_attr = 0o100644 << 16
            archive.writestr(member, content, zipfile.ZIP_DEFLATED)


if __name__ == "__main__":
    main(*sys.argv[1:])
