"""A root module, run by the real Terraform or OpenTofu."""

import json
import os
import shutil

import pytest

from tests.downloads import PROVIDERS, TERRAFORMS, provider_mirrors, terraform_bin

both_binaries = pytest.mark.parametrize("binary", TERRAFORMS)
REQUIRED = {"kubewright": {"source": "terraform.local/kubewright/kubewright"}}
GROUPS = {"main": {"role": "ControlPlane"}, "nodes": {"role": "Node"}}


def cluster(name="demo", **attributes):
    return {"name": name, "cloud_provider": "local", "instance_groups": GROUPS, **attributes}


def configure_mirrors(user):
    """Offers the other providers as well. Without this, there is no CLI configuration."""
    own = user.home / "mirror"
    user.kubewright("provider", "install", "--dir", own)
    # conda-forge files this one under hashicorp, where the registry has no such provider.
    kubectl = provider_mirrors()[list(PROVIDERS).index("kubectl")]
    source, target = (
        kubectl / "registry.terraform.io/hashicorp",
        own / "registry.terraform.io/alekc",
    )
    shutil.copytree(source, target, copy_function=os.symlink)
    blocks = (f'filesystem_mirror {{ path = "{path}" }}\n' for path in (own, *provider_mirrors()))
    (user.home / "mirrors.tfrc").write_text(f"provider_installation {{\n{''.join(blocks)}}}\n")
    user.environment["TF_CLI_CONFIG_FILE"] = str(user.home / "mirrors.tfrc")


class Module:
    def __init__(self, user, binary, name="module"):
        self.user, self.binary, self.directory = user, binary, user.home / name
        self.directory.mkdir(exist_ok=True)
        os.chown(self.directory, user.home.stat().st_uid, -1)
        self.command = [terraform_bin(binary) / binary, f"-chdir={self.directory}"]
        user.environment |= {"CHECKPOINT_DISABLE": "1", "TF_INPUT": "0", "TF_CLI_ARGS": "-no-color"}

    def write(self, clusters=None, /, required=None, **blocks):
        """`clusters` is the attributes of each kubewright_cluster, by label."""
        blocks["terraform"] = {"required_providers": REQUIRED | (required or {})}
        if clusters:
            blocks["resource"] = blocks.get("resource", {}) | {"kubewright_cluster": clusters}
        (self.directory / "main.tf.json").write_text(json.dumps(blocks, indent=1))
        if required or not (self.directory / ".terraform").exists():
            self.run("init")
        return self

    def write_hcl(self, text):
        source = REQUIRED["kubewright"]["source"]
        required = f'required_providers {{\n kubewright = {{ source = "{source}" }}\n}}'
        head = f"terraform {{\n {required}\n}}\n"
        (self.directory / "main.tf").write_text(head + text)
        if not (self.directory / ".terraform").exists():
            self.run("init")
        return self

    def copy(self, source, *names):
        for name in names:
            copy = shutil.copytree if (source / name).is_dir() else shutil.copy
            copy(source / name, self.directory / name)
        self.run("init")
        return self

    def run(self, *arguments, code=0):
        """All that it printed, on one line: Terraform wraps its messages."""
        done = self.user.run(*self.command, *arguments, code=code)
        return " ".join((done.stdout + done.stderr).split())

    def apply(self, *arguments, code=0):
        return self.run("apply", "-auto-approve", *arguments, code=code)

    def destroy(self, *arguments, code=0):
        return self.run("destroy", "-auto-approve", *arguments, code=code)

    def assert_plan_is_empty(self, *arguments):
        self.run("plan", "-detailed-exitcode", *arguments)

    def plan(self, *arguments):
        """What it printed, and each resource's change by address. It is saved as `plan`."""
        text = self.run("plan", "-out=plan", *arguments)
        changes = self.json("show", "-json", "plan")["resource_changes"]
        return text, {change["address"]: change["change"] for change in changes}

    def diagnostics(self, command="plan"):
        done = self.user.run(*self.command, command, "-json", code=None)
        if command == "validate":
            return json.loads(done.stdout)["diagnostics"]
        lines = map(json.loads, done.stdout.splitlines())
        return [line["diagnostic"] for line in lines if line["type"] == "diagnostic"]

    def json(self, *arguments):
        return json.loads(self.user.run(*self.command, *arguments).stdout)

    def instances(self):
        resources = json.loads((self.directory / "terraform.tfstate").read_text())["resources"]
        ours = (each for each in resources if each["type"] == "kubewright_cluster")
        return {each["name"]: each["instances"][0] for each in ours}

    def state(self, label="demo"):
        """The attributes, with a dynamic one's value in place of its value and type."""
        return {
            name: value["value"]
            if isinstance(value, dict) and {*value} == {"value", "type"}
            else value
            for name, value in without_nulls(self.instances()[label]["attributes"]).items()
        }


def without_nulls(value):
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return list(map(without_nulls, value)) if isinstance(value, list) else value
