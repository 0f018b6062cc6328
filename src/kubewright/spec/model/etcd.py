"""The etcd clusters and their members."""

from typing import Annotated, Literal

from kubewright.registry.features import Feature
from kubewright.spec.model.aws.disks import Disk
from kubewright.spec.model.aws.values import Arn, Gibibytes, Iops, Throughput, VolumeType
from kubewright.spec.model.operations import Days, Interval
from kubewright.spec.model.section import (
    CONVERT,
    Section,
    needs,
    nested,
    not_yet,
    option,
    refuse,
    required,
)
from kubewright.spec.model.values import Boolean, Text, Word, matching, only, refusing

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
_ClusterName = Annotated[
    Literal["main", "events"],
    refusing("cilium leases", "only main and events are run", "Remove it: main holds that data."),
]
_Version = Annotated[
    Text,
    matching(
        r"v?3\.[56]\.[0-9]+", "a release of etcd 3.5 or 3.6", f"Write it like 3.6.4. {CONVERT}"
    ),
]
_AlwaysOn = Annotated[Boolean, only(True, "etcd always uses mutual TLS")]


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

    refused = not_yet(
        "listenClientHTTPURLs listenMetricsURLs",
        "etcd answers only over mutual TLS",
        "Scrape the API server's etcd metrics.",
    ) | refuse(
        "discoveryPollInterval image logLevel", "the node agent does the work of etcd-manager"
    )

    @property
    def quota(self) -> str | None:
        """Return the quota in bytes. Of a variable that is listed twice, the last counts."""
        return self.env[-1].value if self.env else None


class EtcdBackups(Section):
    backup_store: Word | None = option(
        "A place in S3 that gets a copy of each backup. One in the state store needs no copy."
    )

    refused = refuse("image", "the node agent takes the backups")


class EtcdCluster(Section):
    name: _ClusterName = required("Which data this etcd cluster holds.")
    etcd_members: list[EtcdMember] = required("One member for each control-plane machine.")
    manager: EtcdManager = nested(EtcdManager, "Backups and the quota, in kOps' fields.")
    cpu_request: Word | None = option("As kOps' manifests have it.")
    memory_request: Word | None = option("As kOps' manifests have it.")
    version: _Version | None = option("etcd's release; if unset, the one that is stored.")
    backups: EtcdBackups = nested(EtcdBackups, "Where else its backups go.")
    provider: Literal["Manager", "Legacy"] | None = option("As older manifests have it.")
    enable_etcd_tls: _AlwaysOn | None = option("As older manifests have it.", key="enableEtcdTLS")
    enable_tls_auth: _AlwaysOn | None = option("As older manifests have it.", key="enableTLSAuth")

    features = needs(Feature.EC2, "backups cpuRequest manager memoryRequest version")
    inert = {
        "cpuRequest": _NO_POD,
        "memoryRequest": _NO_POD,
        "provider": "the node agent runs etcd",
    } | dict.fromkeys(("enableEtcdTLS", "enableTLSAuth"), "etcd always uses mutual TLS")
    refused = not_yet(
        "heartbeatInterval leaderElectionTimeout",
        "etcd runs with its own timeouts",
        "Remove it: they suit members in one region.",
    ) | refuse(
        "image", _NO_POD, instead="Set version, and assets.fileRepository for another build."
    )
