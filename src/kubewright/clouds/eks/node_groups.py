"""Read a node group with its launch template, and build the request for a new one."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from kubewright.clouds.aws.api import Aws, Raw
from kubewright.clouds.aws.model.context import ModelContext
from kubewright.clouds.eks import convert, images, overrides, templates, user_data
from kubewright.clouds.eks.api import status
from kubewright.clouds.eks.templates import ClusterFacts
from kubewright.clouds.managed.faults import Fault
from kubewright.clouds.managed.model import MAX_UNAVAILABLE, LiveCluster, LivePool, Pool, Settings
from kubewright.clouds.managed.settings import at, merged, truthy

_TEMPLATE_DATA = "launchTemplateData"
# A new node group has the control plane's version, and the newest AMI for it.
_NOT_INHERITED = ("clusterName", "nodegroupName", "version", "launchTemplate")
_FROM_THE_SPEC = """capacityType diskSize instanceTypes labels nodeRole releaseVersion scalingConfig
    subnets taints"""


def live_pool(aws: Aws, raw: Raw, live: LiveCluster, subnet_names: Mapping[str, str]) -> LivePool:
    settings, data = convert.pool_settings(raw, subnet_names), templates.described(aws, raw)
    settings |= templates.settings_in(data, settings, ClusterFacts.of(live.raw))
    return LivePool(
        raw["nodegroupName"],
        raw.get("version", live.version),
        raw["scalingConfig"]["desiredSize"],
        settings,
        status(raw),
        creation_failed=raw["status"] == "CREATE_FAILED",
        raw=raw,
        as_request=raw | {_TEMPLATE_DATA: data},
        has_own_image=raw.get("amiType") == "CUSTOM",
    )


@dataclass(frozen=True)
class Request:
    """The request for a node group, with what its predecessor has and the spec does not name."""

    pool: Pool
    desired: Settings
    """What the spec itself asks for."""
    architecture: str

    @property
    def edited(self) -> set[str]:
        old = self.pool.replaces.settings if self.pool.replaces else {}
        return {path for path, value in self.pool.settings.items() if value != old.get(path)}

    def faults(self) -> Iterator[Fault]:
        """Name the edits that would lose a part of the old pool's user data."""
        if not (old := self.pool.replaces):
            return
        data, changed = old.as_request[_TEMPLATE_DATA], templates.IN_USER_DATA & self.edited
        if changed and user_data.settings_in(data) is None:
            message = f"would replace the user data of pool {old.name}, which no field can say"
            yield tuple(min(changed).split(".")), message, "Unset it, or add a new group."
        was, now = map(user_data.is_bottlerocket, (old.settings, self.pool.settings))
        if was != now and data.get("UserData") and self.pool.settings.get(user_data.PARTS) != []:
            message = f"cannot read the user data of pool {old.name}"
            yield ("imageType",), message, "Set it back, or add a new group."

    def body(self, aws: Aws, context: ModelContext, cluster: Raw, subnets: list[str]) -> Raw:
        """Return the request, after creating the launch template that it needs."""
        settings, old = self._settings(), self.pool.replaces
        body = convert.pool_body(settings, self.pool.size, self.architecture, subnets)
        body = overrides.POOL.laid_over(self._inherited(old, body) if old else body, settings)
        body.pop(_TEMPLATE_DATA, None)
        before = old.as_request[_TEMPLATE_DATA] if old else {}
        if not (before or templates.is_needed(settings)):
            return body
        edited = self.edited if before else settings.keys()
        if old and user_data.is_bottlerocket(settings) != user_data.is_bottlerocket(old.settings):
            # Its disks and its user data have another form.
            edited = {*edited, "image"}
            before = {key: value for key, value in before.items() if key != "BlockDeviceMappings"}
        data = templates.data(settings, edited, before, ClusterFacts.of(cluster))
        if key := body.pop("remoteAccess", {}).get("ec2SshKey"):
            data["KeyName"] = key
        body.pop("diskSize", None)
        return body | {"launchTemplate": templates.create(aws, context, self.pool.name, data)}

    def _settings(self) -> Settings:
        """Return the pool's settings, without those of its predecessor that no longer fit."""
        found = dict(self.pool.settings)
        if "imageVersion" not in self.desired:
            found.pop("imageVersion", None)
        if "imageType" not in self.desired and (family := found.get("imageType")):
            found["imageType"] = images.on_architecture(family, self.architecture)
            # The spec names the first type. The others are kept while the same AMI runs on them.
            if found["imageType"] != family and convert.TYPES not in self.desired:
                found[convert.TYPES] = []
        if convert.TYPES not in self.desired and "machineType" in self.edited:
            found[convert.TYPES] = found.get(convert.TYPES, [])[1:]
        return found

    def _inherited(self, old: LivePool, fresh: Raw) -> Raw:
        accepted = overrides.request_model("eks", "CreateNodegroupRequest").members
        found = {key: old.raw.get(key) for key in accepted if key not in _NOT_INHERITED}
        found |= {key: fresh.get(key) for key in ("amiType", *_FROM_THE_SPEC.split())}
        if convert.NODE_ROLE not in self.edited:
            found["nodeRole"] = old.raw["nodeRole"]
        if MAX_UNAVAILABLE in self.edited:
            found["updateConfig"] = update_config(old, self.pool.settings)
        tags = {
            key: value
            for key, value in old.raw.get("tags", {}).items()
            if key not in old.settings["cloudLabels"] and not key.lower().startswith("aws:")
        }
        return truthy(found | {"tags": tags | self.pool.settings["cloudLabels"]})


def update_config(pool: LivePool, settings: Settings) -> Raw:
    """Return a pool's whole updateConfig, which has either a number or a percentage."""
    kept = truthy({"updateStrategy": at(pool.raw, "updateConfig.updateStrategy")})
    return kept | convert.update_config(settings)


def update(pool: LivePool, changes: Settings) -> Raw:
    """Return the request that changes a node group in place."""
    body, given = convert.pool_update(pool.settings, changes), overrides.POOL.within(changes)
    if MAX_UNAVAILABLE in changes or "updateConfig" in given:
        body["updateConfig"] = update_config(pool, pool.settings | changes)
    return body | {k: merged(body.get(k) or pool.raw.get(k), v) for k, v in given.items()}
