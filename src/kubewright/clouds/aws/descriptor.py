"""What the aws cloud declares about itself."""

from kubewright.registry.descriptor import (
    API_ACCESS,
    ONE_NODE,
    UPSTREAM_RELEASES,
    CloudDescriptor,
    RepositoryStarter,
    identity_setup,
)
from kubewright.registry.features import Feature

WORKFLOW_LOGIN = """
      - uses: aws-actions/configure-aws-credentials@v4
        with:
          role-to-assume: ${{ vars.%%{job}AWS_ROLE }}
          # As long as the job may take: credentials that expire would stop a roll midway.
          role-duration-seconds: 21600
          aws-region: ${{ vars.AWS_REGION }}"""

WORKFLOW_SETUP = (
    identity_setup("the variable `AWS_ROLE`, an IAM role's ARN", "`PREVIEW_AWS_ROLE`")
    + "\nThe preview's role needs the read-only policy from Kubewright's docs/aws.md."
    "\nA role must trust only its environment's OIDC subject, which ends in `:environment:NAME`,"
    "\nand have a maximum session duration of 6 hours or more. Set `AWS_REGION` for the repository."
)

THREE_ZONES = """
  subnets:
    - {name: a, zone: us-east-1a, type: Private}
    - {name: b, zone: us-east-1b, type: Private}
    - {name: c, zone: us-east-1c, type: Private}
    - {name: utility-a, zone: us-east-1a, type: Utility}
    - {name: utility-b, zone: us-east-1b, type: Utility}
    - {name: utility-c, zone: us-east-1c, type: Utility}"""
_GROUPS = (
    ("control-plane-a", "{role: ControlPlane, subnets: [a]}", ""),
    ("control-plane-b", "{role: ControlPlane, subnets: [b]}", "null"),
    ("control-plane-c", "{role: ControlPlane, subnets: [c]}", "null"),
    ("nodes", "{role: Node, minSize: 3, maxSize: 3}", ONE_NODE),
)

DESCRIPTOR = CloudDescriptor(
    title="AWS",
    cloud_class="AwsCloud",
    features=frozenset(
        {
            Feature.SELF_MANAGED,
            Feature.NETWORK_CIDR,
            Feature.IAM,
            Feature.AWS_IAM,
            Feature.LAUNCH_TEMPLATES,
            Feature.EBS,
            Feature.AUTOSCALING_GROUPS,
            Feature.ROOT_VOLUME_TYPE,
            Feature.ROOT_VOLUME_KEY,
            Feature.MAX_PODS,
            Feature.ROLLING_UPDATE,
            Feature.MAX_SURGE,
            Feature.REGISTRY_ACCESS,
            Feature.SYSTEMD_HOSTS,
            Feature.OS_SETTINGS,
            Feature.API_NAME,
            Feature.UNATTENDED_LAUNCH,
            Feature.CHART_ADD_ONS,
            Feature.NODE_ADD_ONS,
            Feature.BASTIONS,
            Feature.API_SERVER_GROUPS,
            Feature.EC2,
            Feature.AWS_VPC,
            Feature.SUBNETS,
            Feature.POD_CIDR,
            Feature.API_ALLOWLIST,
            Feature.CLOUD_LABELS,
            Feature.GROUP_ZONES,
            Feature.MACHINE_TYPES,
            Feature.ROOT_VOLUME_SIZE,
        }
    ),
    kubernetes_versions=UPSTREAM_RELEASES,
    starter=RepositoryStarter(
        API_ACCESS + THREE_ZONES, _GROUPS, setup=WORKFLOW_SETUP, login_steps=WORKFLOW_LOGIN
    ),
)
