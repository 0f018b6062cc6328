"""EKS' managed add-ons.

Only those that the spec has ever had are looked at, and only those with our tag are removed.
"""

from __future__ import annotations

import json
from functools import cached_property, partial

from kubewright.clouds.aws.api import Raw
from kubewright.clouds.aws.model.context import ModelContext
from kubewright.clouds.eks import defaults
from kubewright.clouds.eks.api import GONE, status
from kubewright.clouds.eks.images import release_order
from kubewright.clouds.eks.parts import ByName, Part, own_tags
from kubewright.clouds.eks.status import EksStatus
from kubewright.clouds.managed.model import Operation, done
from kubewright.clouds.managed.overrides import projected
from kubewright.clouds.managed.settings import merged, truthy
from kubewright.errors import KubewrightError
from kubewright.spec.model.managed.eks import parse_configuration

ADD_ON_KEYS = {
    "version": "addonVersion",
    "configuration": "configurationValues",
    "roleARN": "serviceAccountRoleArn",
}


def overwrites(context: ModelContext, name: str, *, creating: bool) -> bool:
    """Return whether the add-on resets fields that differ from EKS' defaults.

    A new cluster's add-on must, to take over from the self-managed one that EKS installs.
    """
    asked = {each.name: each.resolve_conflicts for each in context.spec.eks.add_ons}.get(name)
    first = name in EksStatus.of(context.status).initial_add_ons
    return asked == "OVERWRITE" or (creating and first)


class AddOns(Part):
    @cached_property
    def desired(self) -> ByName:
        return defaults.add_ons(self.context)

    def read(self) -> tuple[ByName, str]:
        """Return the add-ons' settings, and which of them is busy."""
        found, busy = {}, ""
        for name in EksStatus.of(self.context.status).add_ons:
            raw = self._described(name)
            if raw and (name in self.desired or self.is_ours(raw.get("tags", {}))):
                found[name] = self._form(raw, self.desired.get(name, {}))
                if status(raw).busy and (raw["status"] != "CREATING" or self._can_run()):
                    busy = f"its add-on {name} is {raw['status']}"
        return found, busy

    def change(self, live: ByName) -> Operation:
        """Start changing one of the add-ons that differ."""
        differing = (n for n in {*live, *self.desired} if live.get(n) != self.desired.get(n))
        name = min(differing, key=lambda each: (each not in defaults.BEFORE_NODES, each))
        subject, read = f"the add-on {name}", partial(self._described, name)
        present = read() or {}
        failed = present.get("status") == "CREATE_FAILED"
        if name not in self.desired or failed:
            # What runs under a failed one may be the self-managed add-on that it conflicted with.
            preserve = failed or name in defaults.BUILT_IN
            self.api.within("delete_addon", addonName=name, preserve=preserve, ignore=GONE)
            return self.api.until_gone(read, subject)
        return self._deliver(name, self.desired[name], present)

    def newer(self, kubernetes: str) -> dict[str, tuple[str, str]]:
        """Return each unpinned add-on's version, and EKS' default for `kubernetes` if newer."""
        found = {}
        for name in sorted(each for each, want in self.desired.items() if "version" not in want):
            old = (self._described(name) or {}).get("addonVersion")
            new = old and self._default_version(name, kubernetes)
            if old and new and release_order(new) > release_order(old):
                found[name] = (old, new)
        return found

    def upgrade(self, name: str, version: str) -> Operation:
        return self._deliver(name, {"version": version}, self._described(name) or {})

    def names(self) -> list[str]:
        return self.api.listed("list_addons", "addons")

    def for_import(self) -> list[Raw]:
        """Return the add-ons with no version, so that they follow an upgrade."""
        return [
            truthy(
                {"name": name, "configuration": _configuration(raw) and raw["configurationValues"]}
            )
            | truthy({"roleARN": raw.get("serviceAccountRoleArn")})
            for name in sorted(self.names())
            if (raw := self._described(name))
        ]

    def _default_version(self, name: str, kubernetes: str) -> str | None:
        asked = {"addonName": name, "kubernetesVersion": kubernetes}
        for add_on in self.api.aws.pages("eks", "describe_addon_versions", "addons", **asked):
            for version in add_on["addonVersions"]:
                fits = (c for c in version["compatibilities"] if c["clusterVersion"] == kubernetes)
                if any(each.get("defaultVersion") for each in fits):
                    return str(version["addonVersion"])
        return None

    def _deliver(self, name: str, want: Raw, present: Raw) -> Operation:
        subject, read = f"the add-on {name}", partial(self._described, name)
        # An update has been seen to drop the role that it did not name.
        body = {
            theirs: want.get(ours) or present.get(theirs) or None
            for ours, theirs in ADD_ON_KEYS.items()
        }
        if "values" in want:
            whole = merged(_configuration(present), want["values"])
            body["configurationValues"] = json.dumps(whole)
        resets = overwrites(self.context, name, creating=not present)
        body |= {"addonName": name, "resolveConflicts": "OVERWRITE" if resets else "PRESERVE"}
        if present:
            return self.api.update("update_addon", subject, **body)
        self.api.start("create_addon", tags=own_tags(self.context), **body)
        return (
            _advising_on_conflict(self.api.until_made(read, subject)) if self._can_run() else done
        )

    def _form(self, raw: Raw, want: Raw) -> Raw:
        found = {"name": raw["addonName"]}
        found |= {ours: raw.get(theirs, "") for ours, theirs in ADD_ON_KEYS.items() if ours in want}
        if "configuration" in want and _configuration(raw) == parse_configuration(
            want["configuration"]
        ):
            found["configuration"] = want["configuration"]
        if "values" in want:
            values = {defaults.ENFORCES_POLICY: "false"} | _configuration(raw)
            found["values"] = projected(values, want["values"])
        # Such a one is deleted and made again, once that can be waited for: a failure ends the run.
        if raw["status"] == "CREATE_FAILED" and self._can_run():
            found["status"] = raw["status"]
        return found

    def _described(self, name: str) -> Raw | None:
        return self.api.within("describe_addon", addonName=name, ignore=GONE).get("addon")

    def _can_run(self) -> bool:
        """Return whether there are nodes for an add-on's pods, without which it is never done."""
        return len(self.api.group_names()) >= len(self.context.manifest.groups)


def _advising_on_conflict(operation: Operation) -> Operation:
    def pending_reason() -> str | None:
        try:
            return operation()
        except KubewrightError as error:
            if "ConfigurationConflict" not in error.message:
                raise
            raise KubewrightError(
                error.message,
                fix="What runs in the cluster was left as it is. Copy the edits that you need into "
                "the add-on's configuration, and set its resolveConflicts to OVERWRITE.",
            ) from None

    return pending_reason


def _configuration(raw: Raw) -> Raw:
    found = parse_configuration(raw.get("configurationValues") or "{}")
    return found if isinstance(found, dict) else {}
