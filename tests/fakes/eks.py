"""EKS, in front of moto.

moto is the account's EC2, IAM and STS, and makes the records of clusters and node groups. What it
lacks is here: versions, updates, add-ons, access entries, passing states, conflicts and a CA.
"""

import base64
import itertools
import json
import os
import re
import time
import uuid
from copy import deepcopy
from functools import cache
from urllib.parse import parse_qs, unquote, urlsplit

import botocore.session
from botocore import xform_name
from moto.autoscaling.models import autoscaling_backends
from moto.eks.exceptions import EKSError
from moto.eks.models import eks_backends
from moto.iam.models import AWSManagedPolicy, iam_backends

from tests.fakes.aws import ACCOUNT, REGION, Moto, is_write
from tests.fakes.eks_parts import Parts, invalid, refusal
from tests.fakes.fake_cloud import DEFAULT_VERSION, VERSIONS, Refusal, StandIn, marks_in

_POLICIES = """AmazonEKSClusterPolicy AmazonEKSWorkerNodePolicy AmazonEKS_CNI_Policy
AmazonEC2ContainerRegistryPullOnly service-role/AmazonEBSCSIDriverPolicy
AmazonSSMManagedInstanceCore AmazonS3ReadOnlyAccess"""
_CLUSTER_BEYOND_MOTO = """computeConfig controlPlaneScalingConfig deletionProtection
encryptionConfig storageConfig zonalShiftConfig bootstrapSelfManagedAddons"""
_LOG_TYPES = ("api", "audit", "authenticator", "controllerManager", "scheduler")
_BEYOND_MOTO = {"updateConfig", "nodeRepairConfig", "warmPoolConfig"}
CLUSTER_GROUP = "sg-0c1a5732"
_BIRTHS = itertools.count(int(time.time()))
# Starting it takes longer than a test.
_moto = cache(Moto)


@cache
def _model():
    return botocore.session.get_session().get_service_model("eks")


@cache
def _routes():
    """Each operation's method, the pattern of its path, and its name."""
    found = ((_model().operation_model(n).http, xform_name(n)) for n in _model().operation_names)
    return [
        (http["method"], re.compile(re.sub(r"\{\w+\}", "([^/]+)", http["requestUri"])), name)
        for http, name in found
    ]


def _record(make, shape, body, **more):
    """What moto makes of a request, as the API would describe it."""
    try:
        made = make(**{xform_name(key): value for key, value in body.items()}, **more)
    except EKSError as error:
        raise refusal(error.code, error.message) from None
    keys = _model().shape_for(shape).members
    found = {key: getattr(made, xform_name(key), None) for key in keys}
    found = json.loads(json.dumps(found, default=str))
    found |= {"modifiedAt": None, "createdAt": next(_BIRTHS), "status": "CREATING"}
    return {key: value for key, value in found.items() if value is not None}


class Eks(Parts, StandIn):
    cloud, machine_types = "eks", ("t3.medium", "m6g.large")
    failure_text = "Instances failed to join the kubernetes cluster"
    place = {"subnets": [{"name": name, "zone": f"{REGION}{name}"} for name in "ab"]}
    credential_variables = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
    import_flags = f"--region {REGION}"

    def __init__(self):
        super().__init__()
        self.moto = _moto()
        self.moto.reset()
        # moto loads all of AWS' policies, which takes seconds, or none.
        for path, _, name in (f"/{each}".rpartition("/") for each in _POLICIES.split()):
            policy = AWSManagedPolicy(name, ACCOUNT, REGION, path=f"{path}/", document="{}")
            iam_backends[ACCOUNT]["aws"].managed_policies[policy.arn] = policy
        self.moto.interfere = lambda call: self.writes.extend([call] * is_write(call))
        # It turns the metadata service off. These files could name other sources of credentials.
        self.environment = self.moto.environment | {"AWS_ENDPOINT_URL_EKS": self.url}
        files = ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG")
        self.environment |= dict.fromkeys(files, os.devnull)
        del self.environment["KUBEWRIGHT_STATE"]
        self.fails_next_update = self.loses_next_answer = False
        self.profiles, self._updates, self._answers, self._clashes = [], {}, {}, 0
        self.capabilities, self.may_delete, self.undrained = [], True, []
        """`undrained` has the instances that EKS itself terminated, for a lower desiredSize."""
        self.image_date = 20260101
        self.environment["AWS_ENDPOINT_URL_SSM"] = self.url
        self.lose()

    def is_write(self, request):
        return request.method != "GET" and "X-Amz-Target" not in request.headers

    def publish_image(self):
        self.image_date += 1

    def described(self):
        pools = {
            name: pool
            | {"launchTemplate": "launchTemplate" in pool and self.template_of(name)}
            | {"subnets": sorted(pool["subnets"])}
            for name, pool in self.pools.items()
        }
        parts = {"addOns": self.add_ons, "associations": list(self.associations.values())}
        return deepcopy(self.cluster | parts | {"entries": self.entries, "pools": pools})

    def images(self):
        return {name: pool["releaseVersion"] for name, pool in self.pools.items()}

    def _release(self, version):
        return f"{version}.3-{self.image_date}"

    def _parameter(self, name):
        """The public parameters of Systems Manager that name the newest AMIs."""
        linux = "eks/optimized-ami/(.+)/amazon-linux-2023/(x86_64|arm64)/(standard|nvidia)"
        other = r"bottlerocket/aws-k8s-([\d.]+)(-nvidia)?/(x86_64|arm64)/latest/image_version"
        found = re.fullmatch(f"/aws/service/{linux}/recommended/release_version", name)
        if not (found := found or re.fullmatch(f"/aws/service/{other}", name)):
            raise Refusal(400, {"__type": "ParameterNotFound"})
        return {"Parameter": {"Value": self._release(found[1])}}

    def too_many(self):
        return refusal("ThrottlingException", "Rate exceeded")

    def state(self):
        if self.cluster is None:
            return None
        pools = {
            name: {
                "type": pool.get("instanceTypes", [None])[0],
                "bounds": (pool["scalingConfig"]["minSize"], pool["scalingConfig"]["maxSize"]),
                "size": pool["scalingConfig"]["desiredSize"],
                "version": pool["version"],
                "labels": dict(pool["labels"]),
                "taints": [each["key"] for each in pool["taints"]],
            }
            for name, pool in self.pools.items()
        }
        return {"version": self.cluster["version"], "pools": pools}

    def occupy(self):
        self._clashes = 2

    def autoscale(self, pool, size):
        self.pools[pool]["scalingConfig"]["desiredSize"] = size

    def go_its_own_way(self):
        self.cluster["version"] = VERSIONS[VERSIONS.index(self.cluster["version"]) + 1]
        self.cluster["tags"] |= {"aws:eks:cluster-name": "shop", "cost-centre": "7"}
        self.cluster["resourcesVpcConfig"]["publicAccessCidrs"].reverse()
        for pool in self.pools.values():
            pool["subnets"].reverse()
            pool["labels"]["policy.example.com/scanned"] = "true"
            pool["taints"].append({"key": "agent-not-ready", "effect": "NO_EXECUTE"})
        for add_on in self.add_ons.values():
            add_on["configurationValues"] += "\n"
        self.add_ons["metrics-server"] = {"addonName": "metrics-server", "status": "ACTIVE"}

    def make_network(self, *, public=True):
        """The id of a VPC, and those of its subnets in two zones."""
        ec2, subnets = self.moto.client("ec2"), []
        vpc = ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
        for index, zone in enumerate("ab"):
            place = {"CidrBlock": f"10.0.{index}.0/24", "AvailabilityZone": REGION + zone}
            subnets.append(ec2.create_subnet(VpcId=vpc, **place)["Subnet"]["SubnetId"])
            ec2.modify_subnet_attribute(SubnetId=subnets[-1], MapPublicIpOnLaunch={"Value": public})
        return vpc, subnets

    def make_role(self, name):
        made = self.moto.client("iam").create_role(RoleName=name, AssumeRolePolicyDocument="{}")
        return made["Role"]["Arn"]

    def make_foreign(self, name="shop"):
        subnets = self.make_network()[1]
        body = {"name": name, "roleArn": self.make_role("control")}
        body["tags"] = {"Name": "shop/ControlPlane", "team": "web", "made-by": "console"}
        self.create_cluster(body | {"resourcesVpcConfig": {"subnetIds": subnets}})
        self.finish()
        self.make_foreign_pool("pool", subnets[:1], {"team": "web"})

    def mark(self, code):
        self.cluster["tags"] |= marks_in(code)

    def make_template(self, name, **data):
        made = self.moto.client("ec2").create_launch_template(
            LaunchTemplateName=name, LaunchTemplateData=data
        )
        return {"id": made["LaunchTemplate"]["LaunchTemplateId"], "version": "1"}

    def template_of(self, name):
        template = self.pools[name]["launchTemplate"]
        asked = {"LaunchTemplateId": template["id"], "Versions": [template["version"]]}
        found = self.moto.client("ec2").describe_launch_template_versions(**asked)
        return found["LaunchTemplateVersions"][0]["LaunchTemplateData"]

    def launch(self, name):
        """Give a node group its Auto Scaling group, and return the ids of the instances."""
        pool, ec2 = self.pools[name], self.moto.client("ec2")
        image = ec2.register_image(Name=name)["ImageId"]
        group = ec2.describe_security_groups(GroupNames=["default"])["SecurityGroups"][0]
        data = {"NetworkInterfaces": [{"Groups": [group["GroupId"]]}]}
        data["BlockDeviceMappings"] = [{"DeviceName": "/dev/xvda", "Ebs": {"VolumeSize": 20}}]
        template = self.make_template(name, ImageId=image, InstanceType="t3.medium", **data)
        self.moto.client("autoscaling").create_auto_scaling_group(
            AutoScalingGroupName=f"eks-{name}",
            LaunchTemplate={"LaunchTemplateId": template["id"]},
            VPCZoneIdentifier=",".join(pool["subnets"]),
            **_capacity(pool["scalingConfig"]),
        )
        pool["resources"] = {"autoScalingGroups": [{"name": f"eks-{name}"}]}
        return self.instances(name)

    def instances(self, name):
        group = autoscaling_backends[ACCOUNT][REGION].autoscaling_groups.get(f"eks-{name}")
        return [each.instance.id for each in group.instance_states] if group else []

    def _resize(self, name, scaling):
        if before := self.instances(name):
            group = autoscaling_backends[ACCOUNT][REGION].autoscaling_groups[f"eks-{name}"]
            group.min_size, group.max_size = scaling["minSize"], scaling["maxSize"]
            group.set_desired_capacity(scaling["desiredSize"])
            self.undrained += set(before) - set(self.instances(name))

    def make_foreign_pool(self, name, subnets, tags, **more):
        body = {"nodegroupName": name, "nodeRole": self.make_role(name), "subnets": subnets} | more
        scaling = {"minSize": 2, "maxSize": 2, "desiredSize": 2}
        self.create_nodegroup(body | {"scalingConfig": scaling, "tags": tags})
        self.finish()
        self.writes.clear()

    def lose(self):
        self.cluster, self.pools, self.add_ons, self.entries = None, {}, {}, {}
        self.associations = {}
        self._backend.clusters.clear()

    def answer(self, request):
        if request.headers.get("X-Amz-Target") == "AmazonSSM.GetParameter":
            return self._parameter(request.body["Name"])
        assert f"/{REGION}/eks/aws4_request" in request.headers["Authorization"]
        ((name, parts),) = (
            (name, list(map(unquote, found.groups())))
            for method, pattern, name in _routes()
            if method == request.method and (found := pattern.fullmatch(request.path))
        )
        body = request.body or parse_qs(urlsplit(request.target).query)
        if (token := body.pop("clientRequestToken", None)) in self._answers:
            return self._answers[token]
        if request.path.startswith("/clusters/"):
            if parts.pop(0) != (self.cluster or {}).get("name"):
                raise refusal("ResourceNotFoundException", "No cluster found for name.")
            if self.is_write(request):
                self._check_idle()
        found = json.loads(json.dumps(getattr(self, name)(body, *parts) or {}))
        if token:
            self._answers[token] = found
            if self.loses_next_answer:
                self.loses_next_answer = False
                raise refusal("ServerException", "An internal error")
        return found

    def describe_cluster_versions(self, query):
        """One on each page."""
        index = int(query.get("nextToken", ["0"])[0])
        listed = [{"clusterVersion": VERSIONS[index], "versionStatus": "STANDARD_SUPPORT"}]
        more = {"nextToken": str(index + 1)} if VERSIONS[index + 1 :] else {}
        return {"clusterVersions": listed, **more}

    def create_cluster(self, body):
        access = body.pop("accessConfig", {}).get("authenticationMode", "CONFIG_MAP")
        support = body.pop("upgradePolicy", {"supportType": "EXTENDED"})
        more = {key: body.pop(key) for key in body.keys() & set(_CLUSTER_BEYOND_MOTO.split())}
        more.pop("bootstrapSelfManagedAddons", None)
        more["logging"] = _logging({}, body.pop("logging", {}))
        services = {"serviceIpv4Cidr": "10.100.0.0/16", "ipFamily": "ipv4"}
        more["kubernetesNetworkConfig"] = services | body.get("kubernetesNetworkConfig", {})
        subnets = self._subnets(body["resourcesVpcConfig"]["subnetIds"])
        if any(each.availability_zone_id == "use1-az3" for each in subnets):
            raise refusal("UnsupportedAvailabilityZoneException", "It has no control planes")
        if len({each.availability_zone for each in subnets}) < 2:
            raise invalid("Subnets specified must be in at least two different AZs")
        self._check_role(body["roleArn"])
        cluster = _record(self._backend.create_cluster, "Cluster", body)
        network = {"endpointPublicAccess": True, "endpointPrivateAccess": False}
        network |= {"publicAccessCidrs": ["0.0.0.0/0"], "vpcId": subnets[0].vpc_id}
        network |= {"clusterSecurityGroupId": CLUSTER_GROUP, "securityGroupIds": []}
        self.cluster = {key: cluster[key] for key in cluster.keys() - {"endpoint", "identity"}} | {
            "version": body.get("version", DEFAULT_VERSION),
            "resourcesVpcConfig": network | body["resourcesVpcConfig"],
            "accessConfig": {"authenticationMode": access},
            "upgradePolicy": support,
            "certificateAuthority": {},
            **more,
            "tags": body.get("tags", {}),
        }
        issuer = f"https://oidc.eks.{REGION}.amazonaws.com/id/{uuid.uuid4().hex.upper()}"
        ready = {"status": "ACTIVE", "endpoint": self.api[0]}
        ready["certificateAuthority"] = {"data": base64.b64encode(self.api[1].encode()).decode()}
        ready["identity"] = {"oidc": {"issuer": issuer}}
        fails, self.fails_next_cluster = self.fails_next_cluster, False
        issue = {"code": "InternalFailure", "message": self.failure_text}
        failed = {"status": "FAILED", "health": {"issues": [issue]}}
        self.later(lambda: self.cluster.update(failed if fails else ready))
        self.admit_creator()
        self.history.append(("create cluster", body["name"]))
        return {"cluster": self.cluster}

    def describe_cluster(self, query):
        return {"cluster": self.cluster}

    def update_cluster_config(self, body):
        if len(body) != 1:
            raise invalid("Only one type of update can be allowed.")
        ((key, value),) = body.items()
        if key == "deletionProtection":
            return self.update(self.cluster, lambda: self.cluster.update(body))
        value = _logging(self.cluster[key], value) if key == "logging" else value
        if self.cluster.setdefault(key, {}) | value == self.cluster[key]:
            raise invalid("Cluster is already at the desired configuration")
        return self.update(self.cluster, lambda: self.cluster[key].update(value))

    def associate_encryption_config(self, body):
        if self.cluster.get("encryptionConfig"):
            raise invalid("Encryption is already enabled")
        return self.update(self.cluster, lambda: self.cluster.update(body))

    def update_cluster_version(self, body):
        now = self.cluster["version"]
        if VERSIONS.index(body["version"]) != VERSIONS.index(now) + 1:
            raise invalid(f"Unsupported Kubernetes minor version update from {now}")
        if any(p["version"] != now and p["amiType"] != "CUSTOM" for p in self.pools.values()):
            raise invalid("Nodegroups must be updated to match the cluster's version first")
        self.history.append(("upgrade", body["version"]))
        return self.update(self.cluster, lambda: self.cluster.update(body))

    def delete_cluster(self, query):
        if not self.may_delete:
            raise refusal("AccessDeniedException", "Not authorized to perform eks:DeleteCluster")
        if self.cluster.get("deletionProtection"):
            raise refusal("InvalidRequestException", "Cluster has deletion protection enabled")
        if self.pools or self.profiles or self.capabilities:
            raise refusal("ResourceInUseException", "Cluster has nodegroups attached")
        self.history.append(("delete cluster", self.cluster["name"]))
        self.cluster["status"] = "DELETING"
        self.later(self.lose)

    def list_fargate_profiles(self, query):
        return {"fargateProfileNames": self.profiles}

    def list_capabilities(self, query):
        return {"capabilities": [{"capabilityName": name} for name in self.capabilities]}

    def list_nodegroups(self, query):
        return {"nodegroups": list(self.pools)}

    def create_nodegroup(self, body):
        name, fails, self.fails_next_pool = body["nodegroupName"], self.fails_next_pool, False
        self._check_role(body["nodeRole"])
        self._subnets(body["subnets"])
        _check_scaling(body["scalingConfig"])
        data = self._template_data(body)
        for key in body.get("labels", ()):
            if re.match(r"(node-role\.)?(kubernetes|k8s)\.io/", key):
                raise invalid(f"Label cannot start with reserved prefixes: {key}")
        for each in () if "ImageId" in data else body.get("instanceTypes", [""]):
            if ("g." in each) != ("ARM" in body.get("amiType", "")):
                raise invalid("The instance type is not valid for the requested amiType")
        beyond_moto = {key: body.pop(key) for key in body.keys() & _BEYOND_MOTO}
        more = {"cluster_name": self.cluster["name"], "version": self.cluster["version"]}
        body.pop("version", None)
        pool = _record(self._backend.create_nodegroup, "Nodegroup", body, **more)
        pool |= {key: body.get(key, {}) for key in ("labels", "tags")} | beyond_moto
        invented = {"remoteAccess"} | ({"diskSize"} if data else set())
        invented |= {"instanceTypes"} if "InstanceType" in data else set()
        pool = {key: pool[key] for key in pool if key in body or key not in invented}
        pool |= {"diskSize": int(pool["diskSize"])} if "diskSize" in pool else {}
        pool |= {"amiType": "CUSTOM"} if "ImageId" in data else {}
        pool.setdefault("updateConfig", {"maxUnavailable": 1})
        _check_pace(pool["updateConfig"])
        release = body.get("releaseVersion") or self._release(more["version"])
        pool["releaseVersion"] = data.get("ImageId") or release
        self.pools[name] = pool = pool | {"taints": body.get("taints", [])}
        pool["nodegroupArn"] = self._backend.describe_nodegroup(more["cluster_name"], name).arn

        def end():
            issues = [{"code": "NodeCreationFailure", "message": self.failure_text}] * fails
            pool.update(status="CREATE_FAILED" if fails else "ACTIVE", health={"issues": issues})
            self.history += [("pool ready", name)] * (not fails)

        self.history.append(("create pool", name))
        self.later(end)
        return {"nodegroup": pool}

    def describe_nodegroup(self, query, name):
        return {"nodegroup": self.one_of(self.pools, name)}

    def update_nodegroup_config(self, body, name):
        pool = self.one_of(self.pools, name)
        labels, taints = body.get("labels", {}), body.get("taints", {})
        added, removed = taints.get("addOrUpdateTaints", []), taints.get("removeTaints", [])
        if not body or {each["key"] for each in added} & {each["key"] for each in removed}:
            raise invalid("No changes needed, or a taint is both added and removed")
        _check_scaling(scaling := pool["scalingConfig"] | body.get("scalingConfig", {}))
        gone = [(each["key"], each["effect"]) for each in added + removed]
        kept = {k: v for k, v in pool["labels"].items() if k not in labels.get("removeLabels", ())}
        new = {
            "scalingConfig": scaling,
            "labels": kept | labels.get("addOrUpdateLabels", {}),
            "taints": [e for e in pool["taints"] if (e["key"], e["effect"]) not in gone] + added,
        }
        new |= {key: body[key] for key in body.keys() & _BEYOND_MOTO}
        _check_pace(new.get("updateConfig", pool["updateConfig"]))
        self._resize(name, scaling)
        return self.update(pool, lambda: pool.update(new))

    def update_nodegroup_version(self, body, name):
        pool = self.one_of(self.pools, name)
        if (version := body.get("version", self.cluster["version"])) != self.cluster["version"]:
            raise invalid("The version must be that of the cluster")
        if pool["amiType"] == "CUSTOM":
            raise invalid("A node group with a custom AMI takes no version")
        self.history.append(("upgrade pool", name))
        new = {"version": version, "releaseVersion": self._release(version)} | body
        return self.update(pool, lambda: pool.update(new))

    def delete_nodegroup(self, query, name):
        self.one_of(self.pools, name)["status"] = "DELETING"
        self.history.append(("delete pool", name))
        self._backend.delete_nodegroup(self.cluster["name"], name)
        self.later(lambda: self.pools.pop(name))

    def tag_resource(self, body, arn):
        self._tags(arn).update(body["tags"])

    def untag_resource(self, query, arn):
        for key in query["tagKeys"]:
            del self._tags(arn)[key]

    def update(self, subject, deliver):
        """A failed one leaves its subject ACTIVE too."""
        made = {"id": str(uuid.uuid4()), "status": "InProgress", "errors": []}
        fails, self.fails_next_update = self.fails_next_update, False
        named = {key: [subject[key]] for key in ("nodegroupName", "addonName") if key in subject}
        self._updates[made["id"], str(named)], subject["status"] = made, "UPDATING"

        def end():
            subject["status"], made["status"] = "ACTIVE", "Failed" if fails else "Successful"
            error = {"errorCode": "PodEvictionFailure", "errorMessage": "Reached max retries"}
            return made["errors"].append(error) if fails else deliver()

        self.later(end)
        return {"update": made}

    def describe_update(self, query, known):
        return {"update": self.one_of(self._updates, (known, str(query)))}

    @property
    def _backend(self):
        return eks_backends[ACCOUNT][REGION]

    def _tags(self, arn):
        named = {pool["nodegroupArn"]: pool for pool in self.pools.values()}
        return (named | {self.cluster["arn"]: self.cluster})[arn]["tags"]

    def _subnets(self, ids):
        return [self.moto.ec2().get_subnet(each) for each in ids]

    def _template_data(self, body):
        """Return the launch template's data, after the checks that CreateNodegroup documents."""
        if not (template := body.get("launchTemplate")):
            return {}
        if template.keys() >= {"id", "name"}:
            raise invalid("Either provide launch template ID or launch template name")
        data = (
            self.moto.ec2()
            .get_launch_template(template["id"])
            .get_version(int(template["version"]))
            .data
        )
        if data.keys() & {"IamInstanceProfile", "HibernationOptions"}:
            raise invalid("The launch template has a setting that EKS does not take")
        twice = {"diskSize", "remoteAccess"}
        twice |= {"instanceTypes"} if "InstanceType" in data else set()
        twice |= {"amiType", "releaseVersion", "version"} if "ImageId" in data else set()
        if twice & body.keys():
            raise invalid(f"{twice & body.keys()} cannot be given with this launch template")
        return data

    def _check_role(self, arn):
        if arn not in [role.arn for role in iam_backends[ACCOUNT]["aws"].roles.values()]:
            raise invalid(f"The role {arn} cannot be found")

    def _check_idle(self):
        self._clashes, clashes = max(self._clashes - 1, 0), self._clashes
        if clashes or self.cluster["status"] not in ("ACTIVE", "FAILED"):
            raise refusal("ResourceInUseException", "Cluster currently has an update in progress")


def _logging(before, change):
    on = {t for each in before.get("clusterLogging", ()) if each["enabled"] for t in each["types"]}
    for each in change.get("clusterLogging", ()):
        on = on | set(each["types"]) if each["enabled"] else on - set(each["types"])
    lists = {flag: [t for t in _LOG_TYPES if (t in on) == flag] for flag in (True, False)}
    return {"clusterLogging": [{"types": v, "enabled": k} for k, v in lists.items() if v]}


def _check_pace(config):
    if len(config.keys() & {"maxUnavailable", "maxUnavailablePercentage"}) != 1:
        raise invalid("Give either maxUnavailable or maxUnavailablePercentage")


def _capacity(scaling):
    names = {"minSize": "MinSize", "maxSize": "MaxSize", "desiredSize": "DesiredCapacity"}
    return {theirs: scaling[ours] for ours, theirs in names.items()}


def _check_scaling(scaling):
    if not scaling["minSize"] <= scaling["desiredSize"] <= scaling["maxSize"]:
        raise invalid("The desired size must be between the minimum and the maximum")
