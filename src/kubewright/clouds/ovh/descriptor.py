"""What the ovh cloud declares about itself."""

from kubewright.registry.descriptor import CloudDescriptor, RepositoryStarter, identity_setup
from kubewright.registry.features import Feature

_SETUP = identity_setup(
    "a service account, in the secrets `OVH_CLIENT_ID` and `OVH_CLIENT_SECRET`",
    "`PREVIEW_OVH_CLIENT_ID` and `PREVIEW_OVH_CLIENT_SECRET`",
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
        "\n  project: your-project\n  region: GRA11",
        machine_type="b3-8",
        setup=_SETUP,
        login_steps=_LOGIN,
    ),
)
