"""`make check-addons`: gets the pinned charts, and then checks them with no network."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from kubewright.events import ignore
from kubewright.node.agent.charts import source
from kubewright.services.tools import binary, complaint
from tests.addons.cases import digests, pinned, unchecked
from tests.downloads import ROOT


def download(releases, directory):
    for name, release in releases.items():
        command = [
            binary("helm", ignore),
            "pull",
            *source(release, None),
            "--destination",
            directory,
        ]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"Cannot get {name} from {release['repository']}: {complaint(done.stderr)}")


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m tests.addons.check", description=__doc__)
    parser.add_argument(
        "directory", nargs="?", type=Path, help="has each chart as NAME-VERSION.tgz; else, download"
    )
    parser.add_argument(
        "--changed", action="store_true", help="only charts whose pins or values have changed"
    )
    options = parser.parse_args(arguments)
    # Even one chart's check needs the others, for their CRDs and ports.
    releases = pinned(digests())
    names = unchecked() if options.changed else list(digests())
    with tempfile.TemporaryDirectory() as mirror:
        directory = Path(mirror, "charts")
        if options.directory:
            directory.symlink_to(options.directory.resolve())
        else:
            directory.mkdir()
            download(releases, directory)
        if missing := sorted(name for name in releases if not (directory / name).is_file()):
            sys.exit(f"{options.directory or 'The download'} lacks {', '.join(missing)}.")
        command = [ROOT / "scripts/offline", sys.executable, "-m", "tests.addons.verify", mirror]
        sys.exit(subprocess.run([*command, *names], cwd=ROOT).returncode)


if __name__ == "__main__":
    main()
