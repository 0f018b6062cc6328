"""The etcd clusters and their members."""

from typing import Annotated, Literal

from kubewright.registry.features import Feature
from kubewright.spec.model.aws.disks import Disk
from kubewright.spec.model.aws.values import Arn, Gibibytes, Iops, Throughput, VolumeType
from kubewright.spec.model.operations import Days, Interval
from kubewright.spec.model.section import Section, needs, nested, not_yet, option, refuse, required
from kubewright.spec.model.values import Boolean, Text, Word, matching, only

_NO_POD = "etcd is a plain process, not a pod"
_QUOTA = "ETCD_QUOTA_BACKEND_BYTES"
# Text, as every variable is. A smaller number is one that was meant as MiB or GiB.
_QuotaBytes = Annotated[
    Text,
    matching(
        r"[1-9][0-9]{7,17}",
        "a quota in bytes, of 10000000 or more",
        "Write digits with no unit, such as 8589934592 for 8 GiB.",
    ),
]


class EtcdMember(Section):
    name: Word = required("The member's name within its etcd cluster.")
    instance_group: Word = required("The control-plane group that runs the member.")
    encrypted_volume: Boolean = option("Whether its volume is encrypted.", True)
    kms_key_id: Arn | None = option("The volume's KMS key; if unset, the account's.")
    volume_type: VolumeType = option("The volume's type.", "gp3")
    volume_size: Gibibytes = option("Its size in GiB. It can only grow.", 20)
    volume_iops: Iops | None = option("Its IOPS; if unset, the least of its type.")
    volume_throughput: Throughput | None = option("Its MiB/s, for gp3; if unset, 125.")

    features = needs(
        Feature.EC2, "encryptedVolume kmsKeyId volumeIops volumeSize volumeThroughput volumeType"
    )

    @property
    def disk(self) -> Disk:
        return Disk(self.volume_type, self.volume_size, self.volume_iops, self.volume_throughput)


class EtcdVariable(Section):
    name: Annotated[Text, only(_QUOTA, "no other variable is supported yet")] = required(
        f"The variable's name. Only {_QUOTA} is supported."
    )
    value: _QuotaBytes = required(
        "etcd's quota in bytes, at most half of the volume; without it, a quarter."
    )


class EtcdManager(Section):
    env: list[EtcdVariable] = option("Environment variables of etcd, to set its quota.", [])
    backup_interval: Interval | None = option("Overrides the Cluster's backups.interval.")
    backup_retention_days: Days | None = option("Overrides the Cluster's backups.retentionDays.")

    refused = not_yet("listenClientHTTPURLs listenMetricsURLs logLevel") | refuse(
        "discoveryPollInterval image", "the node agent looks after etcd"
    )

    @property
    def quota(self) -> str | None:
        """Return the quota in bytes. Of a variable that is listed twice, the last counts."""
        return self.env[-1].value if self.env else None


class EtcdCluster(Section):
    name: Literal["main", "events"] = required("Which data this etcd cluster holds.")
    etcd_members: list[EtcdMember] = required("One member for each control-plane machine.")
    manager: EtcdManager = nested(EtcdManager, "Backups and the quota, in kOps' fields.")
    cpu_request: Word | None = option("As kOps' manifests have it.")
    memory_request: Word | None = option("As kOps' manifests have it.")

    features = needs(Feature.EC2, "cpuRequest manager memoryRequest")
    inert = {"cpuRequest": _NO_POD, "memoryRequest": _NO_POD}
    refused = (
        not_yet("heartbeatInterval leaderElectionTimeout provider version")
        | refuse("backups", "backups go to the state store", use="the Cluster's backups")
        | refuse("image", _NO_POD)
        | refuse("enableEtcdTLS enableTLSAuth", "etcd always uses mutual TLS")
    )
