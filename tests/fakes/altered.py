"""`kubewright` with something replaced, for the commands and for the provider alike."""

import sys
from functools import cache
from pathlib import Path

from kubewright.__main__ import main


def command(name):
    """Runs that module of this directory."""
    return [
        "env",
        f"PYTHONPATH={Path(__file__).parents[2]}",
        sys.executable,
        "-Pm",
        f"tests.fakes.{name}",
    ]


def run_altered(alter):
    """As late as can be: most of the provider's processes never load what `alter` imports."""
    if sys.argv[1:3] == ["provider", "serve"]:
        from kubewright.provider.main import _Process

        once, work_out = cache(alter), _Process._work_out

        def altered(process, *call):
            with process._loading:
                once()
            return work_out(process, *call)

        _Process._work_out = altered
    else:
        alter()
    sys.exit(main())
