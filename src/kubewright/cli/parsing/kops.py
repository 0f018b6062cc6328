"""kOps' other spellings of commands and flags, and those that are not supported yet."""

SYNONYMS = (
    ("cluster", "clusters"),
    ("instancegroup", "instancegroups", "ig"),
    ("instance", "instances"),
    ("kubeconfig", "kubecfg"),
    ("certificate", "certificates"),
    ("backup", "backups"),
    ("asset", "assets"),
    ("image", "images"),
    ("keypair", "keypairs"),
    ("secret", "secrets"),
    ("sshpublickey", "sshpublickeys"),
)

# A word that names no command of such a group is an argument of this one, as in `get NAME`.
DEFAULT_COMMANDS = {"get": "all"}

OLD_FLAGS = {
    "--master-public-name": "--api-public-name",
    "--ig": "--instance-group",
    "--role": "--instance-group-roles",
    "--master-interval": "--control-plane-interval",
    "--override": "--set",
    "--vpc": "--network-id",
} | {
    f"--master-{word}": f"--control-plane-{word}"
    for word in ("count", "image", "security-groups", "size", "tenancy", "volume-size", "zones")
}

# As in Go, such a flag takes a value only after `=`, so the next word stays an argument.
BARE_VALUES = {"--admin": "18h"}
BOOLEANS = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}

COMMANDS_TO_COME = {
    *("distrust", "promote", "trust"),
    *("toolbox addons", "toolbox enroll", "toolbox instance-selector"),
    *("create keypair", "create secret ciliumpassword", "get keypairs"),
}

_EVERYWHERE = "--config"
_FLAGS_TO_COME = {
    "create cluster": "--etcd-clusters",
    "update cluster": """
        --api-server --ignore-kubelet-version-skew --internal --lifecycle-overrides --phase --prune
        --ssh-public-key --use-kubeconfig""",
    "reconcile cluster": "--api-server --use-kubeconfig",
    "rolling-update cluster": "--api-server --use-kubeconfig",
    "upgrade cluster": "--channel",
    "delete instance": "--api-server --surge --use-kubeconfig",
    "validate cluster": "--api-server --kubeconfig --max-unready-nodes --use-kubeconfig",
    "export kubeconfig": "--internal",
    "toolbox template": "--channel --config-value",
    "delete": "-f --filename",
    "delete cluster": "--count --external --interval --wait",
    "version": "--server",
}


def has_flag(command: str, flag: str) -> bool:
    return flag in f"{_EVERYWHERE} {_FLAGS_TO_COME.get(command, '')}".split()
