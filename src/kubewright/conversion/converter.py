"""Validate a manifest and repair one problem at a time, until no rule has more to do."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from kubewright.clouds.aws.unsupported_images import reason_by_name
from kubewright.conversion.rules import Fault, repair
from kubewright.conversion.working_copy import Change, WorkingCopy
from kubewright.errors import InvalidInput, Problem
from kubewright.lifecycle.stored.records import checked
from kubewright.spec.kops_forms import with_scheduler_config
from kubewright.spec.manifest import field_problems, is_additional_object
from kubewright.spec.yaml.editor import AnchorLost, YamlText

_SERVICE = "additional-objects"
_REPEATED_MARKER = re.compile(r"^---\n(?=\s*(---\n|\Z))", re.MULTILINE)


@dataclass(frozen=True)
class Conversion:
    text: str
    changes: Sequence[Change]
    problems: Sequence[Problem]
    """What only the manifest's author can decide. Their lines are those of `text`."""


def convert(texts: Sequence[str]) -> Conversion:
    """Convert the files of one cluster, which must each be valid YAML, into one text."""
    copy = WorkingCopy("---\n".join(each.rstrip("\n") + "\n" for each in texts))
    for cluster in copy.indexes("Cluster"):
        _replace_gossip(copy, cluster)
    for group in copy.indexes("InstanceGroup"):
        _remove_old_image(copy, group)
    _move_additional_objects(copy)
    while any(_repaired(copy, problem) for problem in _problems(copy)):
        pass
    copy.yaml = YamlText(_REPEATED_MARKER.sub("", copy.yaml.text))
    return Conversion(copy.yaml.text, copy.changes, _problems(copy))


def _problems(copy: WorkingCopy) -> Sequence[Problem]:
    documents = with_scheduler_config([e for e in copy.documents if e.kind != "Environment"])
    if not copy.indexes("Cluster"):
        return field_problems(documents)
    try:
        checked(documents, None, complete=bool(copy.indexes("InstanceGroup")))
    except InvalidInput as error:
        return error.problems
    return ()


def _repaired(copy: WorkingCopy, problem: Problem) -> bool:
    named = [i for i in copy.indexes(problem.kind) if copy.documents[i].name == problem.name]
    if len(named) != 1 or not problem.path:
        return False
    path = (named[0], *problem.path)
    subject, before = copy.subject(path), copy.yaml.text
    try:
        outcome = repair(Fault(copy, path, problem))
    except AnchorLost:
        # Once the aliases have been repaired, a later round can remove it.
        copy.yaml, outcome = YamlText(before), None
    if not outcome or copy.yaml.text == before:
        return False
    reason = problem.message.removeprefix("cannot be set: ")
    copy.changes.append(Change(subject, outcome[0], reason, outcome[1]))
    return True


def _replace_gossip(copy: WorkingCopy, cluster: int) -> None:
    path, spec = (cluster, "spec", "topology", "dns", "type"), copy.get((cluster, "spec"))
    is_gossip = copy.documents[cluster].name.endswith(".k8s.local")
    if not is_gossip or not isinstance(spec, dict) or copy.get(path) == "None":
        return
    if spec.get("cloudProvider") == "aws":
        copy.yaml.set(path, "None")
        reason = "a name in .k8s.local meant gossip DNS, which is retired"
        consequence = "The API is reached through its load balancer's own name."
        copy.changes.append(Change(copy.subject(path), "set to None", reason, consequence))


def _remove_old_image(copy: WorkingCopy, group: int) -> None:
    path = (group, "spec", "image")
    if reason := reason_by_name(str(copy.get(path)).partition("/")[2]):
        copy.yaml.remove(path)
        consequence = "The group runs Ubuntu 24.04. Check its hooks and user data."
        copy.changes.append(Change(copy.subject(path), "removed", f"the AMI {reason}", consequence))


def _move_additional_objects(copy: WorkingCopy) -> None:
    indexes = [index for index, each in enumerate(copy.documents) if is_additional_object(each)]
    if not indexes or len(copy.indexes("Cluster")) != 1:
        return
    texts = [f"{copy.yaml.source(index)}\n" for index in indexes]
    reason = "objects for the cluster belong in a service"
    consequence = "It is previewed, applied and pruned with that service."
    for subject in (copy.subject((index,)) for index in indexes):
        copy.changes.append(Change(subject, f"moved to services.{_SERVICE}", reason, consequence))
    for index in reversed(indexes):
        copy.yaml.remove((index,), keep_comments=False)
    path = (copy.indexes("Cluster")[0], "spec", "services", _SERVICE, "manifests")
    copy.yaml.set(path, [*(copy.get(path) or ()), *texts])
