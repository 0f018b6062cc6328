"""Find the instance groups whose pinned AMI can no longer be launched."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from kubewright.clouds.aws.api import Aws, where
from kubewright.clouds.aws.model.context import ModelContext
from kubewright.errors import InvalidInput, Problem


def refuse(aws: Aws, context: ModelContext, groups: Collection[str]) -> None:
    if found := list(problems(aws, context, groups)):
        raise InvalidInput(found)


def problems(aws: Aws, context: ModelContext, groups: Collection[str]) -> Iterator[Problem]:
    """Yield a problem for each group whose AMI is gone. A deprecated AMI still launches."""
    chosen = {name: group for name, group in context.manifest.groups.items() if name in groups}
    if not chosen:
        return
    filters = where(image_id=sorted(set(map(context.image, chosen.values()))), state="available")
    listed = aws.pages("ec2", "describe_images", "Images", Filters=filters, IncludeDeprecated=True)
    available = {each["ImageId"] for each in listed}
    for name, group in chosen.items():
        if (image := context.image(group)) not in available:
            message = f"its AMI {image} is no longer available, so no machine can be launched"
            fix = "Set another image, and apply that."
            if group.image != image:
                fix = f"Move to the newest with `kubewright upgrade cluster {context.name} --yes`."
            yield context.manifest.problem(message, fix, path=("spec", "image"), group=name)
