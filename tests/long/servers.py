"""MinIO and Azurite, for the store's tests. `python -m tests.long.servers` downloads them."""

import os
import socket
import subprocess
from contextlib import contextmanager

from kubewright.binaries.cache import cached
from kubewright.binaries.conda import conda_prefix
from kubewright.events import ignore
from tests.e2e.users import eventually

AZURITE = "azurite@3.37.0"


def minio():
    return conda_prefix("minio-server", "2025.01.20.14.49.07", ignore) / "bin/minio"


def node_path():
    return f"{conda_prefix('nodejs', '22.22.3', ignore) / 'bin'}:{os.environ['PATH']}"


def azurite():
    def fill(directory):
        command = ["npm", "install", "--silent", "--ignore-scripts", "--prefix", directory, AZURITE]
        subprocess.run(command, env=os.environ | {"PATH": node_path()}, check=True)

    return cached(f"npm/{AZURITE}", fill) / "node_modules/.bin/azurite-blob"


@contextmanager
def serving(command, environment):
    """Run a command, in which {port} is a free port, and yield its URL once it listens."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    words = [str(word).format(port=port) for word in command]
    with subprocess.Popen(words, env=os.environ | environment, stdout=subprocess.DEVNULL) as server:

        def listens():
            with socket.socket() as client:
                assert client.connect_ex(("127.0.0.1", port)) == 0
            return True

        try:
            eventually(listens)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


if __name__ == "__main__":
    minio()
    azurite()
