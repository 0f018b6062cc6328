"""The controller for VolumeSnapshots, which any CSI driver relies on."""

from __future__ import annotations

from kubewright.addons.chart import AddOnContext, Chart
from kubewright.addons.sources import SNAPSHOT_CONTROLLER


def snapshot_controller(context: AddOnContext) -> Chart | None:
    if not context.spec.snapshot_controller.enabled:
        return None
    values = {
        "controller": {"priorityClassName": "system-cluster-critical"},
        # It converts only group snapshots, and its certificate would be new at every rendering.
        "webhook": {"enabled": False},
    }
    return SNAPSHOT_CONTROLLER.configured(context, values)
