"""Answer each gRPC call with a provider's handlers."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from kubewright import crashes
from kubewright.errors import KubewrightError
from kubewright.provider.protocol import values
from kubewright.provider.protocol.handlers import (
    Call,
    Configurable,
    Diagnostic,
    Provider,
    Refused,
    Source,
)
from kubewright.provider.protocol.messages import (
    Fields,
    diagnostic_fields,
    message_class,
    schema_fields,
)
from kubewright.provider.protocol.values import Values

_Answer = Callable[[Call, Any], Fields | None]


class Service:
    def __init__(self, provider: Provider, stopping: threading.Event) -> None:
        self._provider = provider
        self._stopping = stopping
        resources, data, ephemerals = provider.resources, provider.data_sources, provider.ephemerals
        self._methods: dict[str, tuple[str, _Answer, str]] = {
            "GetProviderSchema": ("Empty", self._schemas, "SchemaReply"),
            "GetResourceIdentitySchemas": ("Empty", _nothing, "SecondReply"),
            "GetFunctions": ("Empty", _nothing, "SecondReply"),
            "ValidateProviderConfig": ("ProviderRequest", self._validate_own, "SecondReply"),
            "ConfigureProvider": ("ConfigureRequest", self._configure, "Reply"),
            "ValidateResourceConfig": ("ValueRequest", partial(_validate, resources), "Reply"),
            "UpgradeResourceState": ("UpgradeRequest", self._upgrade, "StateReply"),
            "ReadResource": ("ValueRequest", self._read, "ReadReply"),
            "ImportResourceState": ("ImportRequest", self._import, "ImportReply"),
            "PlanResourceChange": ("ChangeRequest", self._plan, "PlanReply"),
            "ApplyResourceChange": ("ChangeRequest", self._apply, "ApplyReply"),
            "ValidateDataResourceConfig": ("ValueRequest", partial(_validate, data), "Reply"),
            "ReadDataSource": ("ValueRequest", partial(_open, data), "StateReply"),
            "ValidateEphemeralResourceConfig": (
                "ValueRequest",
                partial(_validate, ephemerals),
                "Reply",
            ),
            "OpenEphemeralResource": ("ValueRequest", partial(_open, ephemerals), "OpenReply"),
            "CloseEphemeralResource": ("Empty", _nothing, "Reply"),
        }

    def answer(self, method: str, content: bytes) -> bytes | None:
        if method not in self._methods:
            return None
        request_name, answer, reply_name = self._methods[method]
        request, call = message_class(request_name).FromString(content), Call(self._stopping)
        errors: list[Diagnostic] = []
        try:
            fields = answer(call, request) or {}
        # A panic in a library that is written in Rust is no Exception.
        except BaseException as error:
            errors = _explain(error, call.advice_on_failure)
            fields = {}
            if call.state_on_failure is not None:
                resource = self._provider.resources[request.type_name]
                fields = _state(resource, call.state_on_failure, request.planned, request.prior)
                fields |= _private(call)
        diagnostics = [diagnostic_fields(each, "WARNING") for each in call.warnings]
        diagnostics += [diagnostic_fields(each, "ERROR") for each in errors]
        reply: bytes = message_class(reply_name)(
            **fields, diagnostics=diagnostics
        ).SerializeToString()
        return reply

    def _schemas(self, call: Call, request: Any) -> Fields:
        def of(handlers: Mapping[str, Configurable]) -> Fields:
            return {name: schema_fields(each.schema) for name, each in handlers.items()}

        return {
            "provider": schema_fields(self._provider.schema),
            "resources": of(self._provider.resources),
            "data_sources": of(self._provider.data_sources),
            "ephemerals": of(self._provider.ephemerals),
            "capabilities": {"plan_destroy": True, "schema_call_is_optional": True},
        }

    def _validate_own(self, call: Call, request: Any) -> None:
        self._provider.validate(call, _values(self._provider, request.config) or {})

    def _configure(self, call: Call, request: Any) -> None:
        self._provider.configure(call, _values(self._provider, request.config) or {})

    def _upgrade(self, call: Call, request: Any) -> Fields:
        resource = self._provider.resources[request.type_name]
        if request.version > resource.schema.version:
            raise KubewrightError(
                f"A newer provider wrote the state of this {request.type_name}.",
                fix=f"It has schema version {request.version}, and this provider reads up to "
                f"{resource.schema.version}. Install the newer one.",
            )
        state = values.from_json(request.raw_state.json)
        if request.version == resource.schema.version:
            return {"state": {"msgpack": values.stored_to_wire(resource.schema, state)}}
        return _state(resource, resource.upgrade(request.version, state))

    def _read(self, call: Call, request: Any) -> Fields:
        resource = self._provider.resources[request.type_name]
        state = _values(resource, request.value)
        found = None if state is None else resource.read(call, state)
        return _state(resource, found, request.value) | _private(call)

    def _import(self, call: Call, request: Any) -> Fields:
        resource = self._provider.resources[request.type_name]
        state = _state(resource, resource.import_by_id(call, request.id))
        return {"imported": [{"type_name": request.type_name, **state}]}

    def _plan(self, call: Call, request: Any) -> Fields:
        resource = self._provider.resources[request.type_name]
        prior = _values(resource, request.prior)
        if _values(resource, request.planned) is not None:
            config = _values(resource, request.config) or {}
            call.private = json.loads(request.private or "{}")
            planned = resource.plan(call, prior, config)
            written = request.prior if planned is prior else request.config
            paths = [{"steps": [{"attribute": name}]} for name in call.replaced_for]
            return _state(resource, planned, written) | _private(call) | {"replaced_for": paths}
        if prior is not None:
            resource.check_delete(call, prior)
        return _state(resource, None)

    def _apply(self, call: Call, request: Any) -> Fields:
        resource = self._provider.resources[request.type_name]
        prior, planned = _values(resource, request.prior), _values(resource, request.planned)
        call.state_on_failure, call.private = prior, json.loads(request.private or "{}")
        if planned is None:
            resource.delete(call, prior or {})
            return _state(resource, None)
        if prior is None:
            state = resource.create(call, planned)
        else:
            state = resource.update(call, prior, planned)
        return _state(resource, state, request.planned) | _private(call)


def _nothing(call: Call, request: Any) -> None:
    """Answer a call that needs only an empty reply."""


def _validate(handlers: Mapping[str, Configurable], call: Call, request: Any) -> None:
    handler = handlers[request.type_name]
    handler.validate(call, _values(handler, request.value) or {})


def _open(sources: Mapping[str, Source], call: Call, request: Any) -> Fields:
    source = sources[request.type_name]
    return _state(source, source.read(call, _values(source, request.value) or {}))


def _values(handler: Configurable, message: Any) -> Values | None:
    return values.decode(handler.schema, message.msgpack) if message.msgpack else None


def _state(handler: Configurable, state: Values | None, *written: Any) -> Fields:
    content = values.encode(handler.schema, state, [message.msgpack for message in written])
    return {"state": {"msgpack": content}}


def _private(call: Call) -> Fields:
    return {"private": json.dumps(call.private).encode()} if call.private else {}


def _explain(error: BaseException, advice: str) -> list[Diagnostic]:
    if isinstance(error, Refused):
        found = error.errors
    elif isinstance(error, KubewrightError):
        summary, _, rest = error.message.replace(". ", ".\n", 1).partition("\n")
        found = [Diagnostic(summary.removesuffix("."), _paragraphs(rest, error.fix))]
    elif isinstance(error, OSError):
        found = [Diagnostic(error.strerror or str(error), str(error.filename or ""))]
    else:
        found = [Diagnostic(crashes.report(error), "")]
    return [Diagnostic(one.summary, _paragraphs(one.detail, advice), one.path) for one in found]


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
