"""Query one given DNS server, which the system's resolver cannot be told to do."""

from __future__ import annotations

import socket
import struct

_RECURSION_DESIRED, _ADDRESS, _INTERNET = 0x0100, 1, 1


def resolves(server: str, host: str, timeout: float = 0.3) -> bool:
    name = b"".join(bytes([len(label)]) + label for label in host.encode().split(b"."))
    header = struct.pack("!6H", 1, _RECURSION_DESIRED, 1, 0, 0, 0)
    with socket.socket(type=socket.SOCK_DGRAM) as connection:
        connection.settimeout(timeout)
        try:
            connection.connect((server, 53))
            connection.send(header + name + struct.pack("!x2H", _ADDRESS, _INTERNET))
            reply = connection.recv(512)
        except OSError:
            return False
    answer_count = int.from_bytes(reply[6:8])
    return answer_count > 0
