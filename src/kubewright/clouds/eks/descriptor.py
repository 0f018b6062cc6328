"""What the eks cloud declares about itself."""

from kubewright.clouds.aws.descriptor import THREE_ZONES, WORKFLOW_LOGIN, WORKFLOW_SETUP
from kubewright.registry.descriptor import API_ACCESS, ONE_NODE, CloudDescriptor, RepositoryStarter
from kubewright.registry.features import Feature

DESCRIPTOR = CloudDescriptor(
    title="EKS",
    cloud_class="EksCloud",
    features=frozenset(
        {
            Feature.MANAGED,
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
            Feature.PRIVATE_NODES,
            Feature.NETWORK_POLICY,
            Feature.CONTROL_PLANE_LOGS,
            Feature.SECRETS_KMS_KEY,
            Feature.IMAGE_TYPES,
            Feature.API_ALLOWLIST,
            Feature.MACHINE_TYPES,
            Feature.PRIVATE_ENDPOINT,
            Feature.WORKLOAD_IDENTITY,
            Feature.CLOUD_LABELS,
            Feature.ROOT_VOLUME_SIZE,
            Feature.SPOT_POOLS,
            Feature.EKS,
            Feature.AWS_VPC,
            Feature.SUBNETS,
        }
    ),
    location_fields=("region",),
    starter=RepositoryStarter(
        f"{API_ACCESS}\n  privateNodes: true{THREE_ZONES}",
        (("nodes", "{role: Node, machineType: t3.medium, minSize: 3, maxSize: 3}", ONE_NODE),),
        setup=WORKFLOW_SETUP,
        login_steps=WORKFLOW_LOGIN,
    ),
)
