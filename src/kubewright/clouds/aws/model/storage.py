"""Model etcd's EBS volumes, and the objects in S3 that an apply changes."""

from __future__ import annotations

import json
from collections.abc import Iterator

from kubewright.clouds.aws import tag_names
from kubewright.clouds.aws.model.context import ModelContext, split_url
from kubewright.graph.resources import Resource
from kubewright.graph.values import Content, Json, Map
from kubewright.node.config.etcd import cluster_names, members
from kubewright.pki.discovery import discovery_document, key_set
from kubewright.spec.model.etcd import EtcdMember


def volumes(context: ModelContext) -> Iterator[Resource]:
    owners = members(context.manifest)
    listed = {(str(e.name), m.name): m for e in context.spec.etcd_clusters for m in e.etcd_members}
    for etcd in cluster_names(context.spec):
        for member, group in owners.items():
            settings = listed.get((etcd, member)) or EtcdMember.empty()
            name, disk = context.names.volume(member, etcd), settings.disk
            tags = {tag_names.MEMBER: member, tag_names.ETCD: etcd, tag_names.GROUP: group}
            tags |= {
                tag_names.CONTROL_PLANE: "1",
                "k8s.io/role/master": "1",
                f"k8s.io/etcd/{etcd}": f"{member}/{','.join(owners)}",
            }
            attributes = {
                "AvailabilityZone": context.spec.subnets_of(context.manifest.groups[group])[0].zone,
                "VolumeType": disk.type,
                "Size": disk.size,
                **disk.settings(),
                "Encrypted": settings.encrypted_volume,
                "KmsKeyId": settings.kms_key_id,
                "Tags": context.tags(name, tags),
            }
            yield Resource("Volume", name, attributes)


def file(
    context: ModelContext, name: str, url: str, path: str, content: Content | Json
) -> Resource:
    bucket, directory = split_url(url)
    place = {"Region": context.aws_status.bucket_regions[bucket], "Bucket": bucket}
    attributes = {
        **place,
        "Key": f"{directory}/{path}".lstrip("/"),
        "ContentType": "application/json",
    }
    return Resource("File", f"{context.name}-{name}", {**attributes, "Body": content})


def discovery_files(context: ModelContext, public_keys: str) -> Iterator[Resource]:
    store = str(context.spec.service_account_issuer_discovery.discovery_store)
    documents = {
        "discovery.json": (
            ".well-known/openid-configuration",
            discovery_document(str(context.issuer)),
        ),
        "keys.json": ("openid/v1/jwks", key_set(public_keys)),
    }
    for name, (path, document) in documents.items():
        made = file(context, name, store, path, Content(json.dumps(document, indent=1) + "\n"))
        access = context.aws_status.bucket_acls[split_url(store)[0]] or None
        owner = Map({"cluster-id": context.cluster_id})
        yield Resource(made.kind, made.name, {**made.attributes, "ACL": access, "Metadata": owner})
