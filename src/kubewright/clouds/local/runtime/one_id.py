"""Where only one id is mapped, make every change of owner or user succeed and do nothing.

Otherwise they fail with EINVAL, and with them `runAsUser`, `fsGroup`, the unpacking of most images,
and every server that drops its privileges.
"""

from __future__ import annotations

import os
import struct

from kubewright.clouds.local.runtime import linux

# Each processor's name in a seccomp filter, and its numbers for the chown and set*id families.
_CALLS = {
    "x86_64": (0xC000003E, (92, 93, 94, 260, 105, 106, 113, 114, 116, 117, 119)),
    "aarch64": (0xC00000B7, (54, 55, 143, 144, 145, 146, 147, 149, 159)),
}
_LOAD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_NUMBER_AT, _PROCESSOR_AT = 0, 4
_RUN_IT, _SKIP_IT = 0x7FFF0000, 0x00050000


def ignore_other_ids() -> None:
    """Install the seccomp filter, for this process and all that it starts."""
    processor, calls = _CALLS[os.uname().machine]
    program = [
        (_LOAD, 0, 0, _PROCESSOR_AT),
        (_JUMP_IF_EQUAL, 0, len(calls) + 1, processor),
        (_LOAD, 0, 0, _NUMBER_AT),
        *((_JUMP_IF_EQUAL, len(calls) - place, 0, call) for place, call in enumerate(calls)),
        (_RETURN, 0, 0, _RUN_IT),
        (_RETURN, 0, 0, _SKIP_IT),
    ]
    linux.filter_calls([struct.pack("HBBI", *instruction) for instruction in program])
