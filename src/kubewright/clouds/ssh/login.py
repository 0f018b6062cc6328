"""Build the system ssh's command line for a host, and explain why a login has failed."""

from __future__ import annotations

import base64
import hashlib
import os
import re
import shlex
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from cryptography.hazmat.primitives import serialization

from kubewright.errors import KubewrightError, TemporaryError

_ALIAS = "kubewright-host"
# ssh runs this for each key that it checks. It notes the key, and then lists the known ones.
_NOTE_KEY = 'echo "$1 $2" >"$0"; shift 2; exec "$@"'
_DENIED = re.compile(r"Permission denied \(.*\)|Too many authentication failures")


class LoginFailed(KubewrightError):
    """A host cannot be used. The message continues a sentence that starts with its name."""


class Unreachable(LoginFailed, TemporaryError):
    """Nothing answers, or the connection broke."""


class LoginRefused(LoginFailed):
    """sshd took none of the user's keys."""


@dataclass(frozen=True)
class Login:
    address: str
    user: str | None = None
    port: int | None = None
    key: str = ""
    """The only host key to accept, as TYPE BASE64. If empty, it is the first contact."""

    def __str__(self) -> str:
        return shlex.join(self._target)

    @property
    def hostname(self) -> str:
        """The address, or what the user's configuration makes of it if it is an alias."""
        return self._setting("hostname") or self.address

    @property
    def is_proxied(self) -> bool:
        return bool(self._setting("proxyjump") or self._setting("proxycommand"))

    def command(self, *options: str, presented: Path = Path(os.devnull)) -> list[str]:
        """Return ssh's command line, which writes the key that the host shows to `presented`."""
        known = ["/bin/sh", "-c", _NOTE_KEY, str(presented).replace("%", "%%"), "%t", "%K"]
        if self.key:
            settings = {
                "KnownHostsCommand": shlex.join([*known, "echo", _ALIAS, *self.key.split()]),
                "HostKeyAlias": _ALIAS,
                "UserKnownHostsFile": os.devnull,
                "GlobalKnownHostsFile": os.devnull,
                "VerifyHostKeyDNS": "no",
                "NoHostAuthenticationForLocalhost": "no",
                "StrictHostKeyChecking": "yes",
                "CheckHostIP": "no",
            }
        else:
            is_strict = self._setting("stricthostkeychecking") == "true"
            # ssh adds a new key to the first file, so the user's own stay as they are.
            files = f'"{presented}.new" {self._setting("userknownhostsfile")}'
            settings = {
                "KnownHostsCommand": f"{shlex.join(known)} {self._setting('knownhostscommand')}",
                "UserKnownHostsFile": files.removesuffix(" none"),
                "StrictHostKeyChecking": "yes" if is_strict else "accept-new",
            }
        # Of the ciphers that the user allows, those with which hundreds of MB go fastest.
        ciphers = sorted(self._setting("ciphers").split(","), key=lambda each: "-gcm" not in each)
        settings["Ciphers"] = ",".join(ciphers)
        # Otherwise a connection that the user has open would stand in for these checks.
        settings |= {"UpdateHostKeys": "no", "RemoteCommand": "none", "ControlPath": "none"}
        flags = (f"-o{name}={value}" for name, value in settings.items())
        return ["ssh", *options, *flags, *self._target[:-1], "--", self.address]

    def failure(self, said: str, presented: str) -> LoginFailed:
        """Return the error for what ssh has said, and the key that the host has shown."""
        last = next(
            iter(reversed([each.strip() for each in said.splitlines() if each.strip()])), ""
        )
        try_it = f"Check that `ssh {self}` works, and asks for nothing."
        if "knownhostscommand" in said.lower() and "Bad configuration option" in said:
            return LoginFailed("needs a newer ssh", fix="Install OpenSSH 8.5 or later here.")
        if "Host key verification failed" in said:
            return self._wrong_key(said, presented)
        if denied := _DENIED.search(said):
            line = next(each for each in said.splitlines() if denied[0] in each).strip()
            fix = f"{try_it} A key with a passphrase must be in your agent: see ssh-add."
            return LoginRefused(f"refuses the login: {line}", fix=fix)
        # A jump host's own words come first, and the last ones only say that it hung up.
        causes = re.findall(r"^(?:ssh: |channel \d+: open failed: )(.*?)\r?$", said, re.MULTILINE)
        return Unreachable(f"does not answer: {next(iter(causes), last)}", fix=try_it)

    def _wrong_key(self, said: str, presented: str) -> LoginFailed:
        if not presented:
            fix = f"Run `ssh {self}` once, to check that key and add it to known_hosts."
            return LoginFailed("is behind a jump host whose key is unknown or has changed", fix=fix)
        shown = f"shows the host key {fingerprint(presented)}"
        check = "Check the address, and compare the key with `ssh-keygen -lf` on the host."
        trust = f"If it is right, set the host's hostKey to:\n    {presented}"
        if self.key:
            return LoginFailed(f"{shown}, and not {fingerprint(self.key)}", fix=f"{check} {trust}")
        state = "differs from the one in" if "HAS CHANGED" in said else "is not in"
        return LoginFailed(f"{shown}, which {state} known_hosts", fix=f"{check} {trust}")

    @property
    def _target(self) -> list[str]:
        user, port = self.user and ["-l", self.user], self.port and ["-p", str(self.port)]
        return [*(user or ()), *(port or ()), self.address]

    def _setting(self, name: str) -> str:
        return _settings(tuple(self._target)).get(name, "")


@cache
def _settings(target: tuple[str, ...]) -> dict[str, str]:
    """Return what the user's configuration sets for a host."""
    try:
        done = subprocess.run(["ssh", "-G", *target], capture_output=True, text=True)
    except FileNotFoundError:
        raise no_ssh() from None
    if done.returncode:
        raise KubewrightError(f"ssh cannot read its configuration: {done.stderr.strip()}")
    return dict(line.partition(" ")[::2] for line in done.stdout.splitlines())


def no_ssh() -> KubewrightError:
    return KubewrightError("The ssh cloud needs ssh on PATH.", fix="Install OpenSSH's client.")


def plain_key(line: str) -> str:
    """Return TYPE BASE64 of a public key's line or, for a certificate, of the key in it."""
    kind, content = line.split()[:2]
    if "-cert-" not in kind:
        return f"{kind} {content}"
    found = serialization.load_ssh_public_identity(line.encode())
    key = found.public_key() if isinstance(found, serialization.SSHCertificate) else found
    form = serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH
    return key.public_bytes(*form).decode()


def fingerprint(key: str) -> str:
    """Return the key's fingerprint, as ssh prints it."""
    digest = hashlib.sha256(base64.b64decode(key.split()[1])).digest()
    return "SHA256:" + base64.b64encode(digest).decode().rstrip("=")
