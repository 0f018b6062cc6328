"""Build an instance's user data: a script that fetches the agent, and the user's own parts."""

from __future__ import annotations

import gzip
import json
import shlex
from importlib.resources import files
from urllib.parse import quote

from kubewright.clouds.aws.model.context import ModelContext, split_url
from kubewright.graph.values import Content
from kubewright.node.agent.store_layout import agent_file
from kubewright.node.config.machine import BOOT, MachineConfig
from kubewright.node.host.cloud_init import multipart
from kubewright.node.host.egress import proxy_script
from kubewright.node.init.systemd import UNITS
from kubewright.spec.model.group import InstanceGroupSpec
from kubewright.spec.model.roles import Role

LIMIT = 16 * 2**10
# A warm pool may stop the instance midway, and cloud-init runs user data only once.
_RESUME = f"""\
[[ ! -e {UNITS}/{BOOT}.service ]] || exit 0
mkdir -p /var/lib/cloud/scripts/per-boot && ln -s "$0" /var/lib/cloud/scripts/per-boot 2>/dev/null
"""


def user_data(
    context: ModelContext, group: InstanceGroupSpec, config: MachineConfig
) -> Content | None:
    text = multipart(group, None if group.role is Role.BASTION else _script(context, group, config))
    return Content(text, group.compress_user_data) if text else None


def encoded(content: Content) -> bytes:
    data = content.text.encode()
    return gzip.compress(data, mtime=0) if content.gzipped else data


def _script(context: ModelContext, group: InstanceGroupSpec, config: MachineConfig) -> str:
    bucket, bundle = split_url(context.store_url)[0], context.status.versions["agentBundle"]
    store_region = context.aws_status.bucket_regions[bucket]
    boot = {
        "cluster_id": context.cluster_id,
        "store": context.store_url,
        "store_region": store_region,
    }
    # Only the control plane reads its own. A worker is given that of its instance's tag.
    boot |= {"config": config.digest} if config.control_plane else {}
    boot |= {"ip_family": "ipv6"} if context.spec.is_ipv6 else {}
    is_pooled = context.spec.warm_pool_of(group) is not None
    boot |= {"warm_pool": "true"} if is_pooled else {}
    variables = {
        "boot": json.dumps(boot, sort_keys=True),
        "region": store_region,
        "s3": f"https://s3.{store_region}.{context.domain}",
        "path": quote(f"{context.store_url.removeprefix('s3://')}/{agent_file(bundle)}"),
        "sha256": bundle,
        "mirror": context.spec.assets.file_repository or "",
    }
    head = "".join(f"{name}={shlex.quote(value)}\n" for name, value in variables.items())
    head += _RESUME if is_pooled else ""
    first, _, rest = files(__package__).joinpath("bootstrap.sh").read_text().partition("\n")
    return f"{first}\n{head}{proxy_script(context.proxy_variables)}{rest}"
