"""The settings that Azure keeps in resources of their own: logs and the maintenance window."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from kubewright.clouds.aks.api import Api
from kubewright.clouds.aks.convert import WORKSPACE, Raw
from kubewright.clouds.managed.model import LOGS, WINDOW, Busy, Operation, Settings, in_turn
from kubewright.clouds.managed.settings import at, truthy

DIAGNOSTICS = "kubewright"
"""The name of our diagnostic setting. Any other is left as it is."""
LOG_CATEGORIES = {
    "api": "kube-apiserver",
    # kube-audit also has every read, and costs many times as much.
    "audit": "kube-audit-admin",
    "authenticator": "guard",
    "controllerManager": "kube-controller-manager",
    "scheduler": "kube-scheduler",
}
SCHEDULES = ("aksManagedAutoUpgradeSchedule", "aksManagedNodeOSUpgradeSchedule")
WORKSPACE_PROPERTIES = {"sku": {"name": "PerGB2018"}, "retentionInDays": 30}


def workspace_name(cluster: str) -> str:
    return f"{cluster.replace('_', '-')[:58]}-logs"


@dataclass(frozen=True)
class Extensions:
    api: Api
    cluster: Raw

    def read(self, paths: set[str]) -> Settings:
        """Return those of the settings that are among `paths`."""
        found: Settings = {}
        if LOGS in paths:
            own = (self.api.resource(self._diagnostics) or {}).get("properties", {})
            on = {each.get("category") for each in own.get("logs", ()) if each["enabled"]}
            found[LOGS] = [log for log, category in LOG_CATEGORIES.items() if category in on]
            found[WORKSPACE] = own.get("workspaceId")
        if WINDOW in paths:
            windows = [_window_in(self.api.resource(self._schedule(name))) for name in SCHEDULES]
            # While the two differ, neither counts.
            found[WINDOW] = (windows[0] or None) if windows[0] == windows[1] else None
        return found

    def set_logs(self, settings: Settings) -> Operation:
        if not settings[LOGS]:
            return self.api.write("DELETE", self._diagnostics)
        logs = [
            {"category": LOG_CATEGORIES[log], "enabled": True} for log in sorted({*settings[LOGS]})
        ]
        body = {
            "properties": {
                "workspaceId": settings.get(WORKSPACE) or self._workspace(),
                "logs": logs,
            }
        }
        return self.api.write("PUT", self._diagnostics, body)

    def set_window(self, window: Raw) -> Operation:
        body = {"properties": {"maintenanceWindow": window_body(window)}} if window else None
        write = partial(self.api.write, "PUT" if window else "DELETE")
        return in_turn(*(partial(write, self._schedule(name), body) for name in SCHEDULES))

    @property
    def workspace_id(self) -> str:
        group = self.cluster["id"][: self.cluster["id"].lower().index("/providers/")]
        name = workspace_name(self.cluster["name"])
        return f"{group}/providers/Microsoft.OperationalInsights/workspaces/{name}"

    def _workspace(self) -> str:
        """Return the id of the cluster's workspace once it is ready, and create it if need be."""
        path = f"{self.workspace_id}?api-version=2023-09-01"
        if not (found := self.api.resource(path)):
            body = {"location": self.cluster["location"], "properties": WORKSPACE_PROPERTIES}
            self.api.write("PUT", path, body)
        if at(found, "properties.provisioningState") in (None, "Creating", "ProvisioningAccount"):
            raise Busy("the Log Analytics workspace is being created")
        return self.workspace_id

    @property
    def _diagnostics(self) -> str:
        kind = "providers/Microsoft.Insights/diagnosticSettings"
        return f"{self.cluster['id']}/{kind}/{DIAGNOSTICS}?api-version=2021-05-01-preview"

    def _schedule(self, name: str) -> str:
        return f"{self.cluster['id']}/maintenanceConfigurations/{name}?api-version=2025-05-01"


def window_body(window: Raw) -> Raw:
    weekly = [{"weekly": {"intervalWeeks": 1, "dayOfWeek": day}} for day in window.get("days", ())]
    return {
        "schedule": weekly[0] if weekly else {"daily": {"intervalDays": 1}},
        "startTime": window["start"],
        "durationHours": window.get("hours", 4),
        "utcOffset": "+00:00",
        "notAllowedDates": window.get("exclusions", []),
    }


def _window_in(raw: Raw | None) -> Raw | None:
    """Return a schedule as the field, nothing if the field cannot say it, or None for none."""
    if not (own := at(raw, "properties.maintenanceWindow")):
        return None
    day = at(own, "schedule.weekly.dayOfWeek")
    interval = at(own, "schedule.weekly.intervalWeeks") or at(own, "schedule.daily.intervalDays")
    if interval != 1 or own.get("utcOffset") not in (None, "+00:00"):
        return {}
    found = {"start": own["startTime"], "hours": own["durationHours"], "days": day and [day]}
    return truthy(found | {"exclusions": own.get("notAllowedDates")})
