"""Lock the Python and the libraries that the agent runs on, for each architecture of EC2."""

import asyncio
import hashlib
import io
import struct
import zipfile
from collections.abc import Iterator
from pathlib import Path
from urllib.request import urlopen

import rattler

from kubewright.binaries.conda import CHANNEL

LOCK = Path(__file__).parents[1] / "src/kubewright/node/agent/runtime.lock"
DESIRED = ["python 3.13.*", "botocore", "cryptography", "pyyaml", "urllib3"]
PLATFORMS = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}
# Older than that of any image that can run a node.
SYSTEM = {"__glibc": "2.17", "__linux": "4.18", "__unix": "0"}
# What conda installs for modules and features that the agent never loads. The tests run it without.
UNUSED = """_openmp_mutex _python_abi3_support backports.zstd brotli-python ca-certificates cpython
    h2 hpack hyperframe icu ld_impl_linux-64 ld_impl_linux-aarch64 libgomp libpython libsqlite
    libstdcxx ncurses pycparser pysocks python-gil python_abi readline tk tzdata zstd"""
HEADER = """\
# Written by `make pins`. Each line is a package of conda-forge: the machine that it is for, its
# SHA-256, the offset and the length of its files' archive within it, and its path in the channel.
"""


def lines(machine: str) -> Iterator[str]:
    system = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in SYSTEM.items()
    ]
    platforms = [PLATFORMS[machine], "noarch"]
    solving = rattler.solve([CHANNEL], DESIRED, platforms=platforms, virtual_packages=system)
    for record in sorted(asyncio.run(solving), key=lambda each: each.file_name):
        if record.name.normalized not in UNUSED.split():
            with urlopen(record.url, timeout=120) as response:
                content = response.read()
            if hashlib.sha256(content).digest() != record.sha256:
                raise SystemExit(f"{record.file_name} differs from the channel's index")
            offset, length = payload(content)
            path = f"{record.subdir}/{record.file_name}"
            yield f"{machine} {record.sha256.hex()} {offset} {length} {path}\n"


def payload(content: bytes) -> tuple[int, int]:
    """A .conda file is an uncompressed ZIP, so a machine with no unzip can cut its members out."""
    members = zipfile.ZipFile(io.BytesIO(content)).infolist()
    (member,) = (each for each in members if each.filename.startswith("pkg-"))
    assert member.compress_type == zipfile.ZIP_STORED
    name, extra = struct.unpack_from("<2H", content, member.header_offset + 26)
    return member.header_offset + 30 + name + extra, member.file_size


if __name__ == "__main__":
    LOCK.write_text(HEADER + "".join(line for machine in PLATFORMS for line in lines(machine)))
