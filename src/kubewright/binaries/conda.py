"""Install packages from conda-forge, each checked against the SHA-256 in the channel's index."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from kubewright.binaries.cache import OFFLINE_ADVICE, cached
from kubewright.directories import cache_directory
from kubewright.errors import KubewrightError
from kubewright.events import Listener, step

CHANNEL = "conda-forge"


def channel_url() -> str:
    """Return the address of the channel, with a slash at its end."""
    import rattler

    return str(rattler.Channel(CHANNEL).base_url)


def conda_prefix(
    name: str, version: str, listener: Listener, packages: Sequence[str] = (), constraint: str = ""
) -> Path:
    """Return the directory that holds `packages` (by default just `name`) at `version`.

    With a `constraint`, they are the newest that meet it, and `version` only names the directory.
    """

    def fill(prefix: Path) -> None:
        with step(listener, f"Fetching {name} {version}"):
            _install(
                [package + (constraint or f"=={version}") for package in packages or [name]], prefix
            )

    return cached(f"conda/{name}-{version}", fill)


def _install(specs: list[str], prefix: Path) -> None:
    import asyncio

    import rattler
    from rattler import exceptions

    downloads = cache_directory() / "downloads"

    async def solve_and_install() -> None:
        records = await rattler.solve(
            [CHANNEL],
            specs,
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(
            records, prefix, cache_dir=downloads / "packages", show_progress=False
        )

    try:
        asyncio.run(solve_and_install())
    except (
        exceptions.GatewayError,
        exceptions.FetchRepoDataError,
        exceptions.SolverError,
        exceptions.InstallerError,
        exceptions.IoError,
    ) as error:
        raise KubewrightError(
            f"Could not fetch {', '.join(specs)} from {CHANNEL}: {error}",
            fix=f"Check the network and the free disk space, then try again. {OFFLINE_ADVICE}",
        ) from error
