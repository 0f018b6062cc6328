"""What the ovh cloud declares about itself."""

from kubewright.registry.descriptor import (
    API_ACCESS,
    CloudDescriptor,
    RepositoryStarter,
    identity_setup,
)
from kubewright.registry.features import Feature

_SETUP = identity_setup(
    "a service account, in the secrets `OVH_CLIENT_ID` and `OVH_CLIENT_SECRET`",
    "`PREVIEW_OVH_CLIENT_ID` and `PREVIEW_OVH_CLIENT_SECRET`",
)
_CLUSTER_FIELDS = """
  project: your-project
  region: EU-WEST-PAR
  ovh:
    plan: standard
    # A private network of yours, and its subnet, which needs a gateway.
    privateNetworkID: 00000000-0000-0000-0000-000000000000
    nodesSubnetID: 00000000-0000-0000-0000-000000000000"""
_GROUPS = tuple(
    (
        f"nodes-{zone}",
        f"{{role: Node, machineType: b3-8, minSize: 1, maxSize: 1, zones: [eu-west-par-{zone}]}}",
        "" if zone == "a" else "null",
    )
    for zone in "abc"
)
_LOGIN = """
      - run: printf '%s\\n' "$SETTINGS" > ~/.ovh.conf
        env:
          SETTINGS: |
            [default]
            endpoint=ovh-eu
            [ovh-eu]
            client_id=${{ secrets.%%{job}OVH_CLIENT_ID }}
            client_secret=${{ secrets.%%{job}OVH_CLIENT_SECRET }}"""
DESCRIPTOR = CloudDescriptor(
    title="OVHcloud",
    cloud_class="OvhCloud",
    features=frozenset(
        {
            Feature.MANAGED,
            Feature.API_ALLOWLIST,
            Feature.MACHINE_TYPES,
            Feature.OVH,
            Feature.PROJECTS,
            Feature.POD_CIDR,
            Feature.GROUP_ZONES,
            Feature.POOL_ZONES,
        }
    ),
    required_fields=("project", "region"),
    location_fields=("project", "region"),
    requires_machine_type=True,
    starter=RepositoryStarter(
        _CLUSTER_FIELDS + API_ACCESS,
        _GROUPS,
        setup=_SETUP,
        login_steps=_LOGIN,
    ),
)
