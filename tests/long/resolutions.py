"""Each extra's dependencies at their pinned, newest and lowest versions.

`python -m tests.long.resolutions` resolves them anew and downloads their wheels.
"""

import subprocess
import sys

from kubewright.directories import cache_directory
from tests.downloads import EXTRAS, ROOT, UV, download_wheels

RESOLUTIONS = {
    "pinned": ["--constraints", "constraints.txt"],
    "newest": ["--resolution", "highest", "--refresh"],
    "lowest": ["--resolution", "lowest-direct"],
}


def wheels():
    return cache_directory() / "wheels" / f"resolutions-{sys.implementation.cache_tag}"


def versions(extra, resolution):
    """The constraints file that holds the result."""
    return wheels() / f"{extra}-{resolution}.txt"


def main():
    wheels().mkdir(parents=True, exist_ok=True)
    resolve = [UV, "pip", "compile", "--quiet", "--no-header", "--no-annotate", "pyproject.toml"]
    resolve += ["--python", sys.executable, "--only-binary", ":all:"]
    downloaded = set()
    for extra in EXTRAS:
        for resolution, flags in RESOLUTIONS.items():
            found = subprocess.check_output(
                [*resolve, "--extra", extra, *flags], cwd=ROOT, text=True
            )
            versions(extra, resolution).write_text(found)
            if new := set(found.split()) - downloaded:
                download_wheels(wheels(), "--no-deps", *new)
                downloaded |= new


if __name__ == "__main__":
    main()
