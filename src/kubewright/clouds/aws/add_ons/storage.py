"""Configure the EBS CSI driver, and its StorageClass and VolumeSnapshotClass."""

from __future__ import annotations

from kubewright.addons.chart import Chart, Controller, Values
from kubewright.addons.values import CONTROL_PLANE, given
from kubewright.clouds.aws import tag_names
from kubewright.clouds.aws.add_ons import permissions
from kubewright.clouds.aws.add_ons.context import AwsAddOnContext
from kubewright.clouds.aws.add_ons.sources import EBS_DRIVER

_DRIVER = "ebs.csi.aws.com"


def ebs_driver(context: AwsAddOnContext) -> Chart | None:
    spec = context.spec.cloud_config.aws_ebs_csi_driver
    if not (spec.enabled and spec.managed):
        return None
    account = "ebs-csi-controller-sa"
    controller = {
        "replicaCount": context.replicas,
        "serviceAccount": {"name": account},
        "k8sTagClusterId": context.name,
        "extraVolumeTags": {tag_names.MADE_FOR: context.cluster_id},
        "podAnnotations": spec.pod_annotations,
    }
    node: Values = {
        "enableWindows": False,
        "hostNetwork": spec.host_network,
        "volumeAttachLimit": spec.volume_attach_limit,
        "podAnnotations": spec.pod_annotations,
    }
    if spec.host_network and not context.uses_irsa:
        # The chart gives both kinds of pod one port, and there the controller has it.
        workers = {"matchExpressions": [{"key": CONTROL_PLANE, "operator": "DoesNotExist"}]}
        rule = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [workers]}}
        node["affinity"] = {"nodeAffinity": rule}
    values = {
        "controller": given(controller),
        "node": given(node),
        # Rendered away from the API, the chart cannot see that the snapshots' CRDs exist.
        "sidecars": {"snapshotter": {"forceEnable": context.spec.snapshot_controller.enabled}},
    }
    caller = Controller("ebs-csi-controller", account, permissions.ebs_driver(context))
    return EBS_DRIVER.configured(context, values, caller)


def objects(context: AwsAddOnContext) -> list[Values]:
    config, snapshots = context.spec.cloud_config, context.spec.snapshot_controller
    found = []
    if config.aws_ebs_csi_driver.enabled and config.manage_storage_classes:
        found.append(_storage_class())
    if snapshots.enabled and snapshots.install_default_class:
        found.append(_snapshot_class())
    return found


def _storage_class() -> Values:
    default = {"storageclass.kubernetes.io/is-default-class": "true"}
    return {
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {"name": "gp3", "annotations": default},
        "provisioner": _DRIVER,
        "parameters": {"type": "gp3", "encrypted": "true"},
        "allowVolumeExpansion": True,
        # A volume stays in its zone, so it is made only once its pod has one.
        "volumeBindingMode": "WaitForFirstConsumer",
    }


def _snapshot_class() -> Values:
    default = {"snapshot.storage.kubernetes.io/is-default-class": "true"}
    return {
        "apiVersion": "snapshot.storage.k8s.io/v1",
        "kind": "VolumeSnapshotClass",
        "metadata": {"name": "ebs", "annotations": default},
        "driver": _DRIVER,
        "deletionPolicy": "Delete",
    }
