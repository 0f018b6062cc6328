"""Find an AMI by any of the ways in which kOps names one."""

from __future__ import annotations

from kubewright.clouds.aws.api import Aws, Raw, where
from kubewright.clouds.aws.status import RootDevice
from kubewright.errors import Invalid

_UBUNTU = "ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-{}-server-*"
_CANONICAL = {"us-gov-": "513442679011", "cn-": "837727238323", "": "099720109477"}
_OWNERS = {"debian": "136693071363", "debian12": "136693071363", "amazon.com": "137112412989"}
_ARCHITECTURES = {"amd64": "x86_64", "arm64": "arm64"}


def find(aws: Aws, image: str | None, architecture: str) -> Raw:
    """Describe the newest matching AMI. The owner always counts, since anyone can use any name."""
    canonical = next(owner for start, owner in _CANONICAL.items() if aws.region.startswith(start))
    text = image or _UBUNTU.format(architecture)
    if text.startswith("ssm:"):
        answer = aws.call("ssm", "get_parameter", Name=text[4:], ignore=["ParameterNotFound"])
        text = answer["Parameter"]["Value"] if answer else text
    owner, slash, name = text.partition("/")
    if text.startswith("ami-") and not slash:
        query: Raw = {"Filters": where(image_id=text), "IncludeDeprecated": True}
    elif text.startswith("ubuntu/images"):
        query = {"Owners": [canonical], "Filters": where(name=text)}
    elif slash and (owner := (_OWNERS | {"ubuntu": canonical}).get(owner, owner)).isdigit():
        query = {"Owners": [owner], "Filters": where(name=name), "IncludeDeprecated": True}
    else:
        query = {"Owners": ["self"], "Filters": where(name=text)}
    found = aws.pages("ec2", "describe_images", "Images", **query)
    if not found:
        fix = "Give an id from this region, OWNER/NAME with the owner's number, or ssm:PARAMETER."
        raise Invalid(f"{aws.region} has no image {text}", fix)
    fitting = [each for each in found if each["Architecture"] == _ARCHITECTURES[architecture]]
    if not fitting:
        message = f"{text} is for {found[0]['Architecture']}, and the machines are {architecture}"
        raise Invalid(message, "Change the image or the machine type.")
    newest: Raw = max(fitting, key=lambda each: (each.get("CreationDate", ""), each["Name"]))
    return newest


def root_device(image: Raw) -> RootDevice:
    """Return the name and the size of the AMI's root device."""
    name = image["RootDeviceName"]
    disks = (each for each in image.get("BlockDeviceMappings", ()) if each["DeviceName"] == name)
    return RootDevice(name, next((each.get("Ebs", {}).get("VolumeSize", 1) for each in disks), 1))
