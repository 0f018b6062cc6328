"""Compiles the provider's plugin.proto into the descriptor that is shipped beside it."""

import tempfile
from pathlib import Path

from google.protobuf.descriptor_pb2 import FileDescriptorSet
from grpc_tools import protoc

DIRECTORY = Path(__file__).parent.parent / "src/kubewright/provider/protocol"


def compiled() -> bytes:
    with tempfile.NamedTemporaryFile() as output:
        if protoc.main(["protoc", f"-I{DIRECTORY}", f"-o{output.name}", "plugin.proto"]):
            raise SystemExit(1)
        return FileDescriptorSet.FromString(output.read()).file[0].SerializeToString()


if __name__ == "__main__":
    (DIRECTORY / "plugin.binpb").write_bytes(compiled())
