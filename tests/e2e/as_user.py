"""Runs a command as an ordinary user: `as_user.py HOME [ID_MAPPERS] -- COMMAND...`.

Python, the project and the cache may lie in root's home. A private mount namespace opens the way
to just those, so no permission on the host changes.
"""

import os
import shutil
import sys
from pathlib import Path

from kubewright.clouds.local.runtime import linux
from kubewright.directories import cache_directory

USER = 65534


def open_ways(paths):
    handles = {path: os.open(path, os.O_PATH) for path in paths}
    for path in sorted(paths):
        for directory in reversed(path.parents):
            if directory.exists() and not directory.stat().st_mode & 0o001:
                linux.mount("tmpfs", str(directory), "mode=755")
        if not path.exists():
            linux.bind(f"/proc/self/fd/{handles[path]}", str(path))


def install_id_mappers(source):
    """What `apt-get install uidmap` and `useradd` do, for this namespace alone."""
    linux.mount("tmpfs", "/usr/local/sbin", "mode=755")
    for kind in ("uid", "gid"):
        Path(shutil.copy(source / f"new{kind}map", "/usr/local/sbin")).chmod(0o4755)
        listing = Path(f"/usr/local/sbin/sub{kind}")
        listing.write_text(f"{USER}:200000:65536\n")
        linux.bind(str(listing), f"/etc/sub{kind}")


def main():
    separator = sys.argv.index("--")
    home, *mappers = map(Path, sys.argv[1:separator])
    os.umask(0o022)
    linux.unshare(linux.NEW_MOUNTS)
    linux.set_propagation(shared=False)
    if mappers:
        install_id_mappers(mappers[0])
    needed = (sys.base_prefix, sys.prefix, Path(__file__).parents[2], cache_directory(), home)
    open_ways({Path(path).resolve() for path in needed})
    os.chdir(home)
    os.setgroups([])
    os.setgid(USER)
    os.setuid(USER)
    os.execvp(sys.argv[separator + 1], sys.argv[separator + 1 :])


if __name__ == "__main__":
    main()
