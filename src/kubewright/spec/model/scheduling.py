"""Tolerations and affinity, in the shape that a pod's spec has them."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from kubewright.spec.model.section import Section, nested, option, required
from kubewright.spec.model.values import Integer, Text, Word, to_integer

Weight = Annotated[int, Field(ge=1, le=100), BeforeValidator(to_integer)]


class Toleration(Section):
    key: Text | None = option("The taint's key; if unset, every key.")
    operator: Literal["Equal", "Exists"] | None = option("How the value is compared.")
    value: Text | None = option("The taint's value.")
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None = option(
        "The taint's effect; if unset, every effect."
    )
    toleration_seconds: Integer | None = option("How long a NoExecute taint is tolerated.")


class Requirement(Section):
    key: Word = required("The label or the field.")
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"] = required(
        "How it is compared."
    )
    values: list[Text] = option("What it is compared with.", [])


class NodeSelectorTerm(Section):
    match_expressions: list[Requirement] = option("Requirements on a node's labels.", [])
    match_fields: list[Requirement] = option("Requirements on a node's fields.", [])


class NodeSelector(Section):
    node_selector_terms: list[NodeSelectorTerm] = required("Terms, of which one must match.")


class PreferredNodes(Section):
    weight: Weight = required("How much it counts.")
    preference: NodeSelectorTerm = nested(NodeSelectorTerm, "The nodes.")


class NodeAffinity(Section):
    required_during_scheduling_ignored_during_execution: NodeSelector | None = option(
        "The nodes that a pod must be on."
    )
    preferred_during_scheduling_ignored_during_execution: list[PreferredNodes] = option(
        "The nodes that a pod should be on.", []
    )


class LabelSelector(Section):
    match_labels: dict[Word, Text] = option("Labels that must have these values.", {})
    match_expressions: list[Requirement] = option("Requirements on labels.", [])


class PodAffinityTerm(Section):
    topology_key: Word = required("The node label whose value says what counts as together.")
    label_selector: LabelSelector | None = option("The other pods.")
    namespaces: list[Word] = option("Their namespaces, by name.", [])
    namespace_selector: LabelSelector | None = option("Their namespaces, by label.")
    match_label_keys: list[Word] = option("Labels that they must share with the pod.", [])
    mismatch_label_keys: list[Word] = option("Labels that they must not share with it.", [])


class PreferredPods(Section):
    weight: Weight = required("How much it counts.")
    pod_affinity_term: PodAffinityTerm = required("The other pods.")


class PodAffinity(Section):
    required_during_scheduling_ignored_during_execution: list[PodAffinityTerm] = option(
        "The terms that must hold.", []
    )
    preferred_during_scheduling_ignored_during_execution: list[PreferredPods] = option(
        "The terms that should hold.", []
    )


class Affinity(Section):
    node_affinity: NodeAffinity | None = option("Which nodes to run on.")
    pod_affinity: PodAffinity | None = option("Which pods to run beside.")
    pod_anti_affinity: PodAffinity | None = option("Which pods to keep away from.")
