"""The charts of AWS' own add-ons, and the images that follow the version of Kubernetes.

After a change here, `make check-addons` must run.
"""

from kubewright.addons.chart import ChartSource

_EKS = "https://aws.github.io/eks-charts"

CLOUD_CONTROLLER = ChartSource(
    "aws-cloud-controller-manager", "https://kubernetes.github.io/cloud-provider-aws", "0.0.11"
)
EBS_DRIVER = ChartSource(
    "aws-ebs-csi-driver", "https://kubernetes-sigs.github.io/aws-ebs-csi-driver", "2.63.1"
)
LOAD_BALANCER_CONTROLLER = ChartSource("aws-load-balancer-controller", _EKS, "3.5.0")
TERMINATION_HANDLER = ChartSource(
    "aws-node-termination-handler", "oci://public.ecr.aws/aws-ec2/helm", "0.27.6"
)
VPC_CNI = ChartSource("aws-vpc-cni", _EKS, "1.22.4")
AUTOSCALER = ChartSource("cluster-autoscaler", "https://kubernetes.github.io/autoscaler", "9.59.0")
EXTERNAL_DNS = ChartSource(
    "external-dns", "https://kubernetes-sigs.github.io/external-dns", "1.21.1"
)
KARPENTER = ChartSource("karpenter", "oci://public.ecr.aws/karpenter", "1.14.1")

AWS_SOURCES = (
    CLOUD_CONTROLLER,
    EBS_DRIVER,
    LOAD_BALANCER_CONTROLLER,
    TERMINATION_HANDLER,
    VPC_CNI,
    AUTOSCALER,
    EXTERNAL_DNS,
    KARPENTER,
)

_CLOUD, _AUTOSCALER = f"image.{CLOUD_CONTROLLER.name}", f"image.{AUTOSCALER.name}"
IMAGES_BY_MINOR = {
    32: {_CLOUD: "v1.32.8", _AUTOSCALER: "v1.32.7"},
    33: {_CLOUD: "v1.33.4", _AUTOSCALER: "v1.33.5"},
    34: {_CLOUD: "v1.34.3", _AUTOSCALER: "v1.34.4"},
    35: {_CLOUD: "v1.35.2", _AUTOSCALER: "v1.35.2"},
    36: {_CLOUD: "v1.36.1", _AUTOSCALER: "v1.36.1"},
}
