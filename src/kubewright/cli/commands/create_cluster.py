"""The command `create cluster`, with kOps' flags."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from kubewright.cli.commands.apply import KubeconfigFlags, carry_out, write_terraform
from kubewright.cli.commands.secrets import read_public_key
from kubewright.cli.parsing import options
from kubewright.cli.parsing.invocation import Invocation, invocation
from kubewright.cli.ui.output import say_documents, warn
from kubewright.errors import KubewrightError
from kubewright.registry import CLOUDS, has_feature
from kubewright.registry.features import Feature

if TYPE_CHECKING:
    from kubewright.spec.manifest import Manifest

_AWS = "On AWS"
_ON_HOSTS = ("--networking", "--api-public-name")
_NOT_ON_HOSTS = ("--zones", "--control-plane-zones", "--control-plane-count", "--node-count")
_ON_MANAGED = ("--node-size", "--node-volume-size", "--admin-access")


def _aws(metavar: str | None, help_text: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=help_text, rich_help_panel=_AWS, **more)


def _ssh(help_text: str) -> Any:
    return typer.Option(metavar="A,B", help=help_text, rich_help_panel="On hosts over SSH")


Items = list[str] | None
Tenancy = Literal["default", "dedicated"] | None


def create_cluster(
    ctx: typer.Context,
    cluster: options.Cluster = None,
    cloud: Annotated[
        str | None,
        typer.Option(
            "--cloud",
            metavar="CLOUD",
            help=f"One of {', '.join(CLOUDS)}; aws if the zones are AWS zones.",
        ),
    ] = None,
    zones: Annotated[
        Items, typer.Option(metavar="A,B", help="The zones to spread machines over.")
    ] = None,
    control_plane_zones: Annotated[
        Items, typer.Option(metavar="A,B", help="The control plane's zones; --zones if unset.")
    ] = None,
    control_plane_count: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=5,
            metavar="N",
            help="Control-plane machines: 1, 3 or 5. If unset, one for each of "
            "--control-plane-zones, or else 1.",
        ),
    ] = None,
    node_count: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="The number of workers; one in each zone if unset."),
    ] = None,
    kubernetes_version: options.KubernetesVersion = None,
    network_cidr: Annotated[
        Items, typer.Option(metavar="CIDR", help="The network's CIDR. On AWS, the VPC's CIDRs.")
    ] = None,
    cloud_labels: Annotated[
        Items, typer.Option(metavar="K=V,K=V", help="Tags for the cloud's resources.")
    ] = None,
    ssh_public_key: Annotated[
        Path | None, typer.Option(metavar="FILE", help="An SSH public key for the machines.")
    ] = None,
    kubernetes_feature_gates: Annotated[
        Items,
        typer.Option(metavar="A,-B", help="Feature gates for every component. With -, one is off."),
    ] = None,
    set_: options.Set = None,
    unset: options.Unset = None,
    dry_run: options.DryRun = False,
    output: options.DryRunFormat = None,
    yes: options.Yes = False,
    target: options.Target = None,
    out: options.Out = None,
    project: options.Project = None,
    region: options.Region = None,
    subscription: options.Subscription = None,
    resource_group: options.ResourceGroup = None,
    control_plane_hosts: Annotated[
        Items, _ssh("The control plane's hosts, each as [USER@]HOST[:PORT]: 1, 3 or 5.")
    ] = None,
    node_hosts: Annotated[
        Items, _ssh("The workers' hosts. With none, the control plane runs ordinary pods.")
    ] = None,
    image: Annotated[
        str | None, _aws("IMAGE", "The AMI of every group; Ubuntu 24.04 if unset.", "--image")
    ] = None,
    control_plane_size: Annotated[
        str | None, _aws("TYPE", "The control plane's instance type; t3.medium if unset.")
    ] = None,
    control_plane_image: Annotated[
        str | None, _aws("IMAGE", "The control plane's AMI; --image if unset.")
    ] = None,
    control_plane_volume_size: Annotated[
        int | None, _aws("GIB", "The control plane's root volume size; 64 if unset.")
    ] = None,
    control_plane_tenancy: Annotated[
        Tenancy, _aws(None, "The control plane's EC2 tenancy.")
    ] = None,
    control_plane_security_groups: Annotated[
        Items, _aws("A,B", "Additional security groups for the control plane.")
    ] = None,
    node_size: Annotated[
        str | None, _aws("TYPE", "The workers' instance type; t3.medium if unset.")
    ] = None,
    node_image: Annotated[str | None, _aws("IMAGE", "The workers' AMI; --image if unset.")] = None,
    node_volume_size: Annotated[
        int | None, _aws("GIB", "The workers' root volume size; 128 if unset.")
    ] = None,
    node_tenancy: Annotated[Tenancy, _aws(None, "The workers' EC2 tenancy.")] = None,
    node_security_groups: Annotated[
        Items, _aws("A,B", "Additional security groups for the workers.")
    ] = None,
    bastion: Annotated[
        bool, _aws(None, "Add a bastion to a private topology.", "--bastion")
    ] = False,
    bastion_image: Annotated[
        str | None, _aws("IMAGE", "The bastion's AMI; --image if unset.")
    ] = None,
    networking: Annotated[
        Literal[
            "cilium", "cilium-eni", "calico", "amazonvpc", "flannel", "kindnet", "kubenet", "cni"
        ]
        | None,
        _aws(
            None,
            "The CNI plugin; cilium if unset. On ssh too, where it is a built-in one if unset.",
        ),
    ] = None,
    topology: Annotated[
        Literal["public", "private"] | None,
        _aws(
            None,
            "Whether machines are in public or private subnets; public if unset.",
            "-t",
            "--topology",
        ),
    ] = None,
    dns: Annotated[
        Literal["public", "private", "none"] | None,
        _aws(
            None, "The Route 53 zone's type; none unless there is --dns-zone.", case_sensitive=False
        ),
    ] = None,
    dns_zone: Annotated[str | None, _aws("ZONE", "The Route 53 zone's name or id.")] = None,
    network_id: Annotated[str | None, _aws("ID", "The id of an existing VPC.")] = None,
    subnets: Annotated[Items, _aws("A,B", "The ids of existing subnets, one in each zone.")] = None,
    utility_subnets: Annotated[
        Items, _aws("A,B", "The ids of existing public subnets, for a private topology.")
    ] = None,
    admin_access: Annotated[Items, _aws("A,B", "CIDRs that reach the API; all if unset.")] = None,
    ssh_access: Annotated[
        Items,
        _aws("A,B", "CIDRs that reach SSH; if unset, --admin-access, all with --bastion, or none."),
    ] = None,
    api_loadbalancer_type: Annotated[
        Literal["public", "internal"] | None,
        _aws(None, "Whether the API's load balancer is public or internal."),
    ] = None,
    api_public_name: Annotated[
        str | None, _aws("NAME", "The API's DNS name; api.CLUSTER if unset. On ssh too.")
    ] = None,
    associate_public_ip: Annotated[
        bool | None, _aws(None, "Whether machines in public subnets get a public IP.")
    ] = None,
    discovery_store: Annotated[
        str | None, _aws("URL", "A public S3 bucket for OIDC discovery, which turns on IRSA.")
    ] = None,
    encrypt_etcd_storage: Annotated[
        bool | None, _aws(None, "Whether etcd's volumes are encrypted; they are if unset.")
    ] = None,
    etcd_storage_type: Annotated[
        str | None, _aws("TYPE", "The EBS type of etcd's volumes; gp3 if unset.")
    ] = None,
    disable_subnet_tags: Annotated[
        bool, _aws(None, "Do not tag subnets for load balancers.", "--disable-subnet-tags")
    ] = False,
    api_ssl_certificate: Annotated[
        str | None, _aws("ARN", "An ACM certificate for the API's load balancer.")
    ] = None,
    ipv6: Annotated[
        bool, _aws(None, "Give pods only IPv6, in a private topology unless -t is given.", "--ipv6")
    ] = False,
    instance_manager: Annotated[
        Literal["cloudgroups", "karpenter"] | None,
        _aws(None, "What launches the workers; autoscaling groups if unset.", case_sensitive=False),
    ] = None,
    api_server_count: Annotated[
        int | None, _aws("N", "Machines that run an API server without etcd.", min=0)
    ] = None,
    authorization: Annotated[
        Literal["RBAC", "rbac"] | None, _aws(None, "As in kOps; always RBAC.")
    ] = None,
    channel: Annotated[
        str | None, _aws("NAME", "As in kOps; it has no effect.", "--channel")
    ] = None,
) -> None:
    """Store a new cluster's spec. Preview it or, with --yes, build it."""
    from kubewright.scaffold.aws import AwsChoices, Hardware
    from kubewright.scaffold.manifest import Choices, starter, with_explicit_defaults

    run, listed = invocation(ctx), options.listed
    options.at_most_one({"--dry-run": dry_run, "--yes": yes})
    options.check_output(output, dry_run)
    directory = options.terraform_directory(target, out)
    topology = topology or ("private" if ipv6 else None)
    if (bastion and topology != "private") or (bastion_image and not bastion):
        raise KubewrightError("A bastion needs both --bastion and --topology private.")
    plain = {"DisableSubnetTags": disable_subnet_tags or None, "channel": channel}
    aws = AwsChoices(
        control_plane=Hardware(
            *(control_plane_size, control_plane_image, control_plane_volume_size),
            *(control_plane_tenancy, tuple(listed(control_plane_security_groups))),
        ),
        node=Hardware(
            node_size,
            node_image,
            node_volume_size,
            node_tenancy,
            tuple(listed(node_security_groups)),
        ),
        bastion=Hardware(image=bastion_image) if bastion else None,
        image=image,
        networking=networking,
        private=topology == "private",
        dns=dns,
        dns_zone=dns_zone,
        network_id=network_id,
        subnets=tuple(listed(subnets)),
        utility_subnets=tuple(listed(utility_subnets)),
        admin_access=tuple(listed(admin_access)),
        ssh_access=tuple(listed(ssh_access)),
        api_load_balancer_type=api_loadbalancer_type,
        api_public_name=api_public_name,
        api_ssl_certificate=api_ssl_certificate,
        associate_public_ip=associate_public_ip,
        discovery_store=discovery_store,
        encrypt_etcd_storage=encrypt_etcd_storage,
        etcd_storage_type=etcd_storage_type,
        ipv6=ipv6,
        karpenter=instance_manager == "karpenter",
        api_server_count=api_server_count or 0,
        plain={key: value for key, value in plain.items() if value},
    )
    cloud = cloud or ("ssh" if control_plane_hosts else _cloud_of(ctx, listed(zones)))
    if has_feature(cloud, Feature.SSH_HOSTS):
        _check_flags_for_hosts(ctx)
    elif control_plane_hosts or node_hosts:
        raise KubewrightError("Only --cloud ssh takes hosts.", fix="Use that, or leave them out.")
    elif has_feature(cloud, Feature.MANAGED) or (
        cloud in CLOUDS and not has_feature(cloud, Feature.EC2) and aws != AwsChoices()
    ):
        _refuse_flags_of_others(ctx, cloud)
    cidrs = listed(network_cidr)
    manifest = starter(
        Choices(
            name=run.name(cluster, ask_kubectl=False),
            cloud=cloud,
            zones=listed(zones),
            control_plane_zones=listed(control_plane_zones),
            control_plane_count=control_plane_count or len(listed(control_plane_zones)) or 1,
            node_count=node_count,
            kubernetes_version=kubernetes_version,
            network_cidr=next(iter(cidrs), None),
            additional_cidrs=cidrs[1:],
            cloud_labels=_labels(cloud_labels or []),
            ssh_public_key=read_public_key(ssh_public_key) if ssh_public_key else None,
            feature_gates=listed(kubernetes_feature_gates),
            assignments=set_ or [],
            removals=unset or [],
            aws=aws,
            place=options.place(project, region, subscription, resource_group),
            control_plane_hosts=listed(control_plane_hosts),
            node_hosts=listed(node_hosts),
        )
    )
    if has_feature(cloud, Feature.EC2) and ssh_public_key and not manifest.cluster.ssh_access:
        warn("SSH is closed, so the key cannot be used yet. --ssh-access opens it.")
    if dry_run:
        for warning in manifest.warnings:
            warn(warning)
        say_documents(with_explicit_defaults(manifest), output or "yaml")
    elif yes or directory:
        _build(run, manifest, directory, yes)
    else:
        _store_and_preview(run, manifest)


def _check_flags_for_hosts(ctx: typer.Context) -> None:
    flags = _given_flags(ctx)
    refused = [
        f for f, only in flags.items() if (only and f not in _ON_HOSTS) or f in _NOT_ON_HOSTS
    ]
    if refused:
        fix = "Leave that out. The hosts decide the machines, and their number."
        raise KubewrightError(f"{', '.join(refused)}: not for --cloud ssh.", fix=fix)
    if "--control-plane-hosts" not in flags:
        ctx.fail("Missing option '--control-plane-hosts'.")


def _given_flags(ctx: typer.Context) -> dict[str, bool]:
    """Return each flag that is given, and whether it is among those for AWS."""
    return {
        p.opts[-1]: getattr(p, "rich_help_panel", "") == _AWS
        for p in ctx.command.params
        if ctx.params.get(str(p.name)) not in (None, False, (), [])
    }


def _refuse_flags_of_others(ctx: typer.Context, cloud: str) -> None:
    flags = _given_flags(ctx)
    if has_feature(cloud, Feature.MANAGED):
        flags = {
            f: (only or "control-plane" in f) and f not in _ON_MANAGED for f, only in flags.items()
        }
    if refused := [flag for flag, only in flags.items() if only]:
        fix = "Leave that out."
        if has_feature(cloud, Feature.MANAGED):
            fix += " Other fields can be given with --set."
        raise KubewrightError(f"{', '.join(refused)}: only for --cloud aws.", fix=fix)


def _cloud_of(ctx: typer.Context, zones: list[str]) -> str:
    from kubewright.spec.model.aws.values import region_of

    if not zones or not all(map(region_of, zones)):
        ctx.fail("Missing option '--cloud'.")
    return "aws"


def _build(run: Invocation, manifest: "Manifest", directory: Path | None, yes: bool) -> None:
    from kubewright.api.manifest import LoadedManifest
    from kubewright.api.store import Store
    from kubewright.lifecycle.options import ApplyOptions
    from kubewright.lifecycle.use_cases import generate, specs

    # Without a listener, because the apply gives the same warnings.
    context, name, documents = run.context(), manifest.name, list(manifest.sources.values())
    # The same command must finish a run that was cut short, or that only stored the spec.
    if not (specs.is_stored(context, manifest) and Store(context).cluster(name).plan().changes):
        specs.check_new(context, name, documents)
        if directory:
            generate.check_possible(context, name, documents, directory)
        # So that what the cloud would refuse leaves no spec behind, in the way of the next try.
        Store(context).plan(LoadedManifest(documents))
        specs.create(context, documents)
    if directory:
        write_terraform(run, name, None, directory, yes)
    else:
        carry_out(run, name, None, ApplyOptions(wait=False), "text", KubeconfigFlags())


def _store_and_preview(run: Invocation, manifest: "Manifest") -> None:
    from kubewright.api.manifest import LoadedManifest
    from kubewright.api.store import Store
    from kubewright.cli.ui.preview import show_preview
    from kubewright.lifecycle.use_cases import specs

    context, name, documents = run.context(), manifest.name, list(manifest.sources.values())
    specs.check_new(context, name, documents)
    planned = Store(context).plan(LoadedManifest(documents))
    specs.create(context, documents)
    stored = f"The spec is stored at {context.state.cluster(name).url}. To build the cluster, run:"
    show_preview(planned, "text", f"{stored}\n  {run.command('update', 'cluster', name, '--yes')}")


def _labels(values: list[str]) -> dict[str, str]:
    """Parse --cloud-labels.

    As in kOps, a value in double quotes may hold commas and equals signs.
    """
    labels: dict[str, str] = {}
    items = (item for value in values for item in re.findall(r'(?:"[^"]*"|[^,])+', value))
    for item in filter(None, map(str.strip, items)):
        key, equals, value = item.partition("=")
        if not key or not equals or key in labels:
            fault = f"{key} is given twice" if key in labels else f"{item!r} is not KEY=VALUE"
            raise typer.BadParameter(f"{fault}.", param_hint="'--cloud-labels'")
        labels[key] = re.sub(r'^"(.*)"$', r"\1", value)
    return labels
