"""Record what one minor version of Kubernetes takes, by reading its source.

    python scripts/kubernetes_facts.py 1.37 ../kubernetes

adds or replaces that version's column in the table. See CONTRIBUTING.md.
"""

import csv
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from kubewright.spec.validation.startup.facts import ABSENT, TABLE

Row = tuple[str, str, str]
"""A kind, a name and the version's cell."""

STAGING = "staging/src/k8s.io"
GATE_FILES = (
    "pkg/features/*kube_features.go",
    f"{STAGING}/apiserver/pkg/features/kube_features.go",
    f"{STAGING}/client-go/features/known_features.go",
    f"{STAGING}/component-base/*/features/kube_features.go",
    f"{STAGING}/component-base/logs/api/v1/kube_features.go",
    f"{STAGING}/controller-manager/pkg/features/kube_features.go",
    f"{STAGING}/apiextensions-apiserver/pkg/features/kube_features.go",
)
_SERVER = f"{STAGING}/apiserver/pkg/server/options"
_BASE = f"{STAGING}/component-base"
_COMMON = (f"{_BASE}/logs/api/v1/options.go", f"{_BASE}/featuregate/feature_gate.go")
_CONTROLLER = (
    f"{_SERVER}/serving.go",
    f"{_SERVER}/authentication.go",
    f"{_SERVER}/authorization.go",
    f"{_BASE}/config/options/leaderelectionconfig.go",
)
FLAG_FILES = {
    "kube-apiserver": (
        "cmd/kube-apiserver/app/options/options.go",
        "pkg/controlplane/apiserver/options/options.go",
        "pkg/kubeapiserver/options/a*.go",
        "plugin/pkg/admission/defaulttolerationseconds/admission.go",
        *(f"{_SERVER}/{name}.go" for name in ("admission", "api_enablement", "audit", "etcd")),
        *(f"{_SERVER}/{name}.go" for name in ("feature", "server_run_options", "serving")),
        f"{_SERVER}/authentication.go",
    ),
    "kube-controller-manager": (
        "cmd/kube-controller-manager/app/options/*.go",
        f"{STAGING}/controller-manager/options/*.go",
        f"{STAGING}/controller-manager/pkg/leadermigration/options/options.go",
        f"{STAGING}/cloud-provider/options/kubecloudshared.go",
        f"{STAGING}/cloud-provider/options/cloudprovider.go",
        *_CONTROLLER,
    ),
    "kube-scheduler": ("cmd/kube-scheduler/app/options/*.go", *_CONTROLLER),
    "kube-proxy": ("cmd/kube-proxy/app/options.go",),
    "kubelet": (
        "cmd/kubelet/app/options/globalflags_linux.go",
        "cmd/kubelet/app/options/options.go",
        "pkg/kubelet/config/*.go",
    ),
}
# Those files define these too, for other programs.
NOT_REGISTERED = {
    "kube-apiserver": {
        "authentication-kubeconfig",
        "authentication-skip-lookup",
        "authentication-tolerate-lookup-failure",
    },
}


def read(root: Path, *patterns: str) -> str:
    """Return the Go files that match, without their tests and comments."""
    paths = [path for pattern in patterns for path in sorted(root.glob(pattern))]
    for pattern in patterns:
        if not any(root.glob(pattern)):
            sys.exit(f"{root} has no {pattern}. Find where it moved, and change this script.")
    text = "\n".join(path.read_text() for path in paths if not path.name.endswith("_test.go"))
    return re.sub(r"(?m)(^|\s)//.*", "", text)


def gates(root: Path, minor: int) -> Iterator[Row]:
    text = read(root, *GATE_FILES)
    names = dict(
        re.findall(
            r'(\w+)(?: +(?:featuregate\.)?Feature)? += (?:featuregate\.Feature\()?"(\w+)"', text
        )
    )
    true = {"true", *re.findall(r"(\w+) += true", text)}
    for constant, body in re.findall(r"(\w+): +\{((?:\s*\{Version:.*\n)+|Default:.*)", text):
        stages = [
            line
            for line in body.strip().splitlines()
            if int((re.findall(r'"1\.(\d+)"', line) or ["0"])[0]) <= minor
        ]
        if stages:
            stage = re.findall(r"PreRelease: (?:featuregate\.)?(\w+)", stages[-1])[0].lower()
            default = "on" if re.findall(r"\bDefault: (\w+)", stages[-1])[0] in true else "off"
            locked = " locked" if "LockToDefault: true" in stages[-1] else ""
            yield "gate", names[constant], f"{stage} {default}{locked}"
    for block in re.findall(r"(?s)var defaultKubernetesFeatureGateDependencies.*?\n}", text):
        for constant, body in re.findall(r"(\w+): +\{([^}]+)\}", block):
            needed = (names[each] for each in re.findall(r"(\w+)\)?(?:,|$)", body.strip()))
            yield "gate-needs", names[constant], " ".join(sorted(needed))


def admission_plugins(root: Path) -> Iterator[Row]:
    text = (root / "pkg/kubeapiserver/options/plugins.go").read_text()
    ordered = re.findall(r"(?s)var AllOrderedPlugins.*?\n}", text)[0]
    for name in re.findall(r"PluginName, +// (\w+)", ordered):
        yield "admission-plugin", name, "yes"


def controllers(root: Path) -> Iterator[Row]:
    text = read(root, "cmd/kube-controller-manager/app/*.go")
    constants = read(
        root, "cmd/kube-controller-manager/names/*.go", f"{STAGING}/cloud-provider/names/*.go"
    )
    names = dict(re.findall(r'(\w+) += "([\w-]+)"', constants))
    for constant, aliases in re.findall(r"name: +\w*names\.(\w+),(?:\s+aliases: (.*))?", text):
        for name in (names[constant], *re.findall(r'"([\w-]+)"', aliases)):
            yield "controller", name, "yes"


def api_versions(root: Path) -> Iterator[Row]:
    imports = read(root, "pkg/controlplane/import_known_versions.go")
    directories = re.findall(r'"k8s.io/kubernetes/(pkg/apis/\w+)/install"', imports)
    directories += [
        f"{STAGING}/apiextensions-apiserver/pkg/apis/apiextensions",
        f"{STAGING}/kube-aggregator/pkg/apis/apiregistration",
    ]
    for directory in directories:
        group = re.findall(r'GroupName += "(.*)"', read(root, f"{directory}/register.go"))[0]
        for version in re.findall(r'/(v\d\w*)"', read(root, f"{directory}/install/install.go")):
            yield "api", f"{group}/{version}", "yes"


def flags(root: Path, binary: str) -> Iterator[Row]:
    text = read(root, *FLAG_FILES[binary], *_COMMON)
    constants = dict(re.findall(r'(\w+) += "([a-z0-9-]+)"', text))
    # The name is the second argument of pflag's methods whose names hold Var.
    variable = r"\.\w*VarP?F?\(\s*(?:[^,(){}]|\([^()]*\)|\{[^{}]*\})+,\s*"
    found = re.findall(variable + r'(?:fmt\.Sprintf\()?"([\w%-]+)"', text)
    found += [constants[c] for c in re.findall(variable + r"(\w+),", text) if c in constants]
    found += re.findall(r'(?:register\(global, local, |flag\.Int64\()"([\w-]+)"', text)
    for name in set(found) - NOT_REGISTERED.get(binary, set()):
        for backend in ("log", "webhook"):
            yield f"{binary}-flag", name.replace("%s", backend).replace("_", "-"), "yes"


def kubelet_config(root: Path) -> Iterator[Row]:
    text = read(root, f"{STAGING}/kubelet/config/v1beta1/types.go")
    structs = dict(re.findall(r"(?s)type (\w+) struct \{(.*?)\n}", text))

    def keys(struct: str, prefix: str) -> Iterator[str]:
        for kind, key in re.findall(r'(\S+) +`json:"(\w+)', structs[struct]):
            yield prefix + key
            if kind in structs:
                yield from keys(kind, f"{prefix}{key}.")

    for key in keys("KubeletConfiguration", ""):
        yield "kubelet-config", key, "yes"


def main(version: str, source: str) -> None:
    root = Path(source)
    found = [
        *gates(root, int(version.split(".")[1])),
        *admission_plugins(root),
        *controllers(root),
        *api_versions(root),
        *(row for binary in FLAG_FILES for row in flags(root, binary)),
        *kubelet_config(root),
    ]
    with TABLE.open(newline="") as file:
        reader = csv.DictReader(file, delimiter="\t")
        rows = {(row["kind"], row["name"]): row | {version: ABSENT} for row in reader}
        versions = sorted({*(reader.fieldnames or ())[2:], version})
    for kind, name, cell in found:
        rows.setdefault((kind, name), {"kind": kind, "name": name})[version] = cell
    with TABLE.open("w", newline="") as file:
        columns = ["kind", "name", *versions]
        writer = csv.DictWriter(file, columns, ABSENT, delimiter="\t", lineterminator="\n")
        writer.writeheader()
        for _, row in sorted(rows.items()):
            if any(row.get(each, ABSENT) != ABSENT for each in versions):
                writer.writerow(row)


if __name__ == "__main__":
    main(*sys.argv[1:])
