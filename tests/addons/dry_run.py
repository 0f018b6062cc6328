"""Sends objects to an API server as the agent does, but as a dry run and each only once."""

import json

from kubewright.applier.live_objects import LiveObjects
from kubewright.applier.objects import title_of
from kubewright.applier.owner import Owner, with_owner_metadata
from kubewright.clock import Clock, wait_until
from kubewright.errors import KubewrightError
from kubewright.node.agent.add_ons import OWNER_LABEL


class DryRun:
    def __init__(self, api, crds):
        """`crds` gives the CRDs of all the charts. One is installed when an object needs it."""
        self._api, self._crds, self._seen = api, crds, set()
        self.served = api.served

    def __len__(self):
        return len(self._seen)

    def refusals(self, objects, namespace):
        own = [each["metadata"]["name"] for each in objects if each["kind"] == "Namespace"]
        for name in (namespace, *own):
            self._api.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
        for body in objects:
            if (text := json.dumps(body, sort_keys=True)) in self._seen:
                continue
            self._seen.add(text)
            if not self.served(body["apiVersion"], body["kind"]):
                self._install_crd(body["apiVersion"], body["kind"])
            try:
                self._send(body, namespace)
            except KubewrightError as error:
                yield f"{title_of(body)}: {error.message}"

    def _send(self, body, namespace):
        if not (placed := LiveObjects(self._api).placed(body, namespace)):
            raise KubewrightError(f"the cluster serves no {body['kind']} in {body['apiVersion']}")
        owner = Owner("checked", namespace, OWNER_LABEL)
        self._api.apply(with_owner_metadata(placed, owner, None), dry_run=True)

    def _install_crd(self, version, kind):
        for crd in self._crds():
            if (crd["spec"]["group"], crd["spec"]["names"]["kind"]) == (
                version.split("/")[0],
                kind,
            ):
                self._api.apply(crd)
                wait_until(
                    lambda: None if self.served(version, kind) else f"it is not in {version}",
                    goal=f"the CRD of {kind}",
                    timeout=60,
                    clock=Clock(),
                )
                return
