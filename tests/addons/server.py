"""A real API server and its etcd, with no nodes and no controllers."""

import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from kubewright.binaries.conda import conda_prefix
from kubewright.clock import Clock, wait_until
from kubewright.clouds.local.node_binaries import VERSIONS
from kubewright.events import ignore
from kubewright.kube.client import Client, tls_context
from kubewright.pki.certificates import Subject, Usage, issue, new_ca
from tests.downloads import kubernetes_bin


@contextmanager
def api_server(kubernetes):
    """Yields a client with every permission."""
    clock = Clock()
    ca = new_ca("kubernetes", clock.now())
    serving = issue(ca, Subject("api", (), (Usage.SERVER,), ("127.0.0.1",)), now=clock.now())
    admin = issue(ca, Subject("admin", ("system:masters",)), now=clock.now())
    clients, peers, port = _free_ports(3)
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (directory / "ca.crt").write_text(ca.certificate)
        (directory / "api.crt").write_text(serving.certificate)
        (directory / "api.key").write_text(serving.key)
        log = stack.enter_context((directory / "log").open("w"))

        def start(*command):
            process = subprocess.Popen(command, cwd=directory, stdout=log, stderr=log)
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        start(
            conda_prefix("etcd", VERSIONS["etcd"], ignore) / "bin/etcd",
            f"--listen-client-urls=http://127.0.0.1:{clients}",
            f"--advertise-client-urls=http://127.0.0.1:{clients}",
            f"--listen-peer-urls=http://127.0.0.1:{peers}",
        )
        server = start(
            kubernetes_bin(kubernetes) / "kube-apiserver",
            f"--etcd-servers=http://127.0.0.1:{clients}",
            f"--secure-port={port}",
            "--bind-address=127.0.0.1",
            "--advertise-address=192.0.2.1",
            "--allow-privileged=true",
            "--authorization-mode=Node,RBAC",
            "--client-ca-file=ca.crt",
            "--tls-cert-file=api.crt",
            "--tls-private-key-file=api.key",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=api.crt",
            "--service-account-signing-key-file=api.key",
            "--service-cluster-ip-range=100.64.0.0/13",
        )
        tls = tls_context(ca.certificate, admin.certificate, admin.key)
        api = Client(f"https://127.0.0.1:{port}", tls)

        def pending_reason():
            assert server.poll() is None, (directory / "log").read_text()[-2000:]
            # This fails until it is ready. Before that, its discovery lacks API groups.
            api._send("GET", "/readyz")
            return None if api.get("/api/v1/namespaces/default") else "it has no default namespace"

        wait_until(pending_reason, goal=f"API server {kubernetes}", timeout=180, clock=clock)
        yield api


def served(api):
    """Every group version and kind, as Helm gives them to a chart when it installs one."""
    groups = api.get("/apis")["groups"]
    found = []
    for version in ("v1", *(one["groupVersion"] for each in groups for one in each["versions"])):
        resources = api.get(f"/apis/{version}" if "/" in version else "/api/v1")["resources"]
        found += [version, *{f"{version}/{each['kind']}" for each in resources}]
    return found


def _free_ports(count):
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in held]
