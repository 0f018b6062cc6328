"""Query one given DNS server, which the system's resolver cannot be told to do."""

from __future__ import annotations

import socket
import struct

_RECURSION_DESIRED, _A, _AAAA, _INTERNET = 0x0100, 1, 28, 1


def resolves(server: str, host: str, timeout: float = 0.3) -> bool:
    name = b"".join(bytes([len(label)]) + label for label in host.encode().split(b"."))
    header = struct.pack("!6H", 1, _RECURSION_DESIRED, 1, 0, 0, 0)
    family, record = (socket.AF_INET6, _AAAA) if ":" in server else (socket.AF_INET, _A)
    with socket.socket(family, socket.SOCK_DGRAM) as connection:
        connection.settimeout(timeout)
        try:
            connection.connect((server, 53))
            connection.send(header + name + struct.pack("!x2H", record, _INTERNET))
            reply = connection.recv(512)
        except OSError:
            return False
    answer_count = int.from_bytes(reply[6:8])
    return answer_count > 0
