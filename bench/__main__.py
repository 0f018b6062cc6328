"""`python -m bench [NAME...]` prints medians side by side, all from this one run."""

import importlib
import os
import sys

from kubewright.directories import cache_directory

NAMES = ("local_cluster", "provider", "services", "upgrade", "ssh", "aws", "growth")


def main() -> None:
    os.environ["KUBEWRIGHT_CACHE"] = str(cache_directory())
    print(f"{os.cpu_count()} cores, Python {sys.version.split()[0]}")
    for name in sys.argv[1:] or NAMES:
        for line in importlib.import_module(f"bench.{name}").measure():
            print(line, flush=True)


main()
