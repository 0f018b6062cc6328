"""Keep the node's table in step with the cluster.

The table is replaced in one transaction, and only from a complete view. So while this daemon or
the API is down, the last rules stay, and under those a pod that they do not know has no network.
"""

from __future__ import annotations

import json
import re
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from kubewright.kube.client import Client, Object
from kubewright.node.balancer import in_background
from kubewright.node.config.machine import BIN
from kubewright.node.controller import keep_running
from kubewright.node.network_policy import rules

USER = "network-policy"
_POLICIES = "/apis/networking.k8s.io/v1/networkpolicies"
_OTHERS = ("/api/v1/pods", "/api/v1/namespaces")
# Where containerd's CNI library caches the result of each sandbox.
_CNI_RESULTS = Path("/var/lib/cni/results")
_POLL_SECONDS = 0.1


def run(server: str) -> None:
    seen, changed = dict[str, list[Object]](), threading.Event()

    def mirror(path: str) -> None:
        def work(client: Client) -> None:
            for objects in client.mirror(path):
                seen[path] = objects
                changed.set()

        in_background(keep_running, server, USER, work)

    mirror(_POLICIES)
    loaded, is_following, sandboxes = "", False, 0
    while True:
        is_changed = changed.wait(_POLL_SECONDS if seen.get(_POLICIES) else None)
        changed.clear()
        # A cluster that never has a policy pays for no watch of its pods.
        if seen.get(_POLICIES) and not is_following:
            is_following = True
            for path in _OTHERS:
                mirror(path)
        if sandboxes == (sandboxes := _last_sandbox_change()) and not is_changed:
            continue
        if (wanted := _table(seen, loaded)) and wanted != loaded:
            _load(loaded := wanted)


def _table(seen: dict[str, list[Object]], loaded: str) -> str:
    """Return the table to load, or nothing if the last one is to stay."""
    if seen.get(_POLICIES) == []:
        return rules.open_table()
    if len(seen) <= len(_OTHERS):
        # At the first policy, nothing passes until it is known which pods that selects.
        return rules.closed_table() if loaded == rules.open_table() else ""
    view = rules.ClusterView(seen[_POLICIES], *(seen[path] for path in _OTHERS))
    return rules.table(view, sorted(_attachments()))


def _attachments() -> Iterator[rules.Attachment]:
    for file in _CNI_RESULTS.glob("*-eth0"):
        # It may be half written, in which case the pod's next status brings us back.
        with suppress(OSError, ValueError, LookupError):
            cached = json.loads(file.read_bytes())
            result, uid = cached["result"], dict(cached["cniArgs"])["K8S_POD_UID"]
            (outer,) = (each["name"] for each in result["interfaces"] if not each.get("sandbox"))
            if re.fullmatch(r"veth\w+", outer):
                yield rules.Attachment(uid, outer, result["ips"][0]["address"].partition("/")[0])


def _last_sandbox_change() -> int:
    return _CNI_RESULTS.stat().st_mtime_ns if _CNI_RESULTS.exists() else 0


def _load(table: str) -> None:
    done = subprocess.run([f"{BIN}/nft", "-f", "-"], input=table, text=True, capture_output=True)
    if done.returncode:
        # A daemon that keeps exiting is what `validate` and every plan report.
        sys.exit(f"nft refuses the rules, so the last ones stay: {done.stderr}")
