"""An SSHCredential: a public key that may log in to the machines."""

import base64
import re
from typing import Annotated

from pydantic import AfterValidator

from kubewright.errors import Invalid
from kubewright.spec.model.section import Section, required
from kubewright.spec.model.values import Text


def _check_public_key(text: str) -> str:
    # No message shows the text: it may be a private key, pasted by mistake.
    fix = "Paste the one line of the .pub file, which starts like ssh-ed25519 AAAA."
    if "PRIVATE KEY" in text or text.startswith("PuTTY-User-Key-File"):
        raise Invalid("is a private key, which must not be stored", fix)
    if not _is_public_key(text.strip()):
        raise Invalid("is not an OpenSSH public key", fix)
    return text


def _is_public_key(line: str) -> bool:
    match = re.fullmatch(r"((?:ssh|ecdsa|sk)-\S+)[ \t]+(\S+)([ \t].*)?", line)
    if not match:
        return False
    try:
        blob = base64.b64decode(match[2], validate=True)
    except ValueError:
        return False
    algorithm = match[1].encode()
    header = len(algorithm).to_bytes(4) + algorithm
    return blob.startswith(header) and len(blob) > len(header)


PublicKey = Annotated[Text, AfterValidator(_check_public_key)]


class SSHCredentialSpec(Section):
    public_key: PublicKey = required("The key, as the one line of an OpenSSH .pub file.")
