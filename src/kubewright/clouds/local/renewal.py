"""Renew a local cluster's certificates with no operator there. Its supervisor runs this."""

from __future__ import annotations

import json
import sys
from collections.abc import Mapping
from dataclasses import asdict, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from kubewright.clouds.local.home import Home
from kubewright.clouds.local.inventory import Entry, Inventory
from kubewright.files import write_atomically
from kubewright.node.config.machine import CONFIG, FACTS, PKI, MachineConfig
from kubewright.node.credentials import RENEW_WITHIN, certificates
from kubewright.pki.certificates import KeyPair, expiry
from kubewright.pki.keyring import CertificateAuthority, Keyring

INTERVAL = timedelta(hours=1)


def command(home: Home) -> list[str]:
    return [sys.executable, "-P", "-m", "kubewright.clouds.local.renewal", str(home.path)]


def keep_signers(home: Home, keyring: Keyring) -> None:
    """Save the CAs that sign, since the supervisor cannot open the state store."""
    signers = {ca.value: asdict(keyring.signer(ca)) for ca in CertificateAuthority}
    write_atomically(home.signers, json.dumps(signers).encode())


def install(
    inventory: Inventory, entry: Entry, files: Mapping[str, str], config: MachineConfig
) -> Entry:
    """Write a machine's credentials, and return its entry with their expiry."""
    for path, content in files.items():
        write_atomically(inventory.inside(entry.name, path), content.encode())
    expires = min(expiry(files[f"{PKI}/{each.name}.crt"]) for each in config.certificates)
    return replace(entry, expires=expires.timestamp())


def renew_due(home: Home, now: datetime) -> None:
    inventory = Inventory(home)
    due = [each for each in inventory.entries() if each.expires < (now + RENEW_WITHIN).timestamp()]
    if not due or not home.signers.exists():
        return
    signers = json.loads(home.signers.read_bytes())
    for entry in due:
        config = MachineConfig.from_json(inventory.inside(entry.name, CONFIG).read_bytes())
        facts = json.loads(inventory.inside(entry.name, FACTS).read_bytes())
        files = certificates(config, facts, lambda ca: KeyPair(**signers[ca.value]), now)
        inventory.add(install(inventory, entry, files, config))


if __name__ == "__main__":
    renew_due(Home(Path(sys.argv[1])), datetime.now(UTC))
