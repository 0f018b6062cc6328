"""Turn a document into models, one field at a time.

Validating a whole model yields errors or a model, never both. Going field by field yields every
error and a model of the rest, so the checks across fields can run in the same pass.
"""

from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, Generic, TypeVar, get_args, get_origin

from pydantic import TypeAdapter, ValidationError

from kubewright.errors import FieldPath, Invalid, Problem
from kubewright.spec.document import UNKNOWN, Document
from kubewright.spec.model.kinds import Envelope, Metadata
from kubewright.spec.model.section import Section, bare, element, fields_by_key, is_section
from kubewright.spec.model.values import choose, describe, nearest

Spec = TypeVar("Spec", bound=Section, covariant=True)


class Reading(Generic[Spec]):
    """A document, read as far as it can be.

    A field that failed, or is not known yet, holds its default or, if it has none, is missing from
    its model. Ask `is_valid` before relying on one.
    """

    def __init__(self, document: Document, kind: type[Envelope]) -> None:
        self.document = document
        self.problems: list[Problem] = list(document.problems)
        self.warnings: list[Problem] = list(document.notes)
        self._failed: set[FieldPath] = set()
        self._holding_failures: set[FieldPath] = set()
        envelope = self._section(kind, document.data, ())
        self.metadata: Metadata = envelope.metadata
        self.spec: Spec = envelope.spec

    def is_valid(self, *path: str | int) -> bool:
        """Return whether the field, and everything in it, was read as the user meant it."""
        return path not in self._holding_failures and self.reached(*path)

    def reached(self, *path: str | int) -> bool:
        """Return whether the field itself was read, even if something in it failed."""
        return not any(path[:length] in self._failed for length in range(len(path) + 1))

    def report(self, path: FieldPath, message: str, fix: str) -> None:
        self.problems.append(self.document.problem(message, fix, path))

    def warn(self, path: FieldPath, message: str, fix: str) -> None:
        self.warnings.append(self.document.problem(message, fix, path))

    def reject(self, path: FieldPath, message: str, fix: str) -> None:
        """Report a field, and keep later checks from building on it."""
        self.report(path, message, fix)
        self._distrust(path)

    def _distrust(self, path: FieldPath) -> None:
        self._failed.add(path)
        self._holding_failures.update(path[:length] for length in range(len(path)))

    def _section(self, model: type[Section], data: object, path: FieldPath) -> Any:
        if data is UNKNOWN:
            self._distrust(path)
            data = {}
        elif not isinstance(data, Mapping):
            self.reject(path, *_wrong_shape("a map", data))
            data = {}
        fields = fields_by_key(model)
        for key in data:
            if key not in fields and key not in model.set_aside:
                self._stray(model, str(key), data, path)
        values = {}
        for key, (name, info) in fields.items():
            if data.get(key) is not None:
                values[name] = self._field(model, key, data[key], (*path, key))
            elif info.is_required():
                if self.reached(*path, key):
                    self.reject((*path, key), "is required", f"Add it. {info.description}")
                if is_section(info.annotation):
                    values[name] = info.annotation.empty()
        return model.model_construct(None, **{k: v for k, v in values.items() if v is not None})

    def _field(self, model: type[Section], key: str, value: object, path: FieldPath) -> object:
        shape = bare(fields_by_key(model)[key][1].annotation)
        if is_section(shape):
            return self._section(shape, value, path)
        if value is UNKNOWN:
            self._distrust(path)
            return None
        if get_origin(shape) is list and is_section(item := element(shape)):
            if isinstance(value, list):
                return [self._section(item, one, (*path, i)) for i, one in enumerate(value)]
            self.reject(path, *_wrong_shape("a list", value))
            return None
        if get_origin(shape) is dict and is_section(element(shape)):
            return self._sections_by_name(model, key, value, path)
        return self._validated(_validator(model, key), value, path)

    def _sections_by_name(
        self, model: type[Section], key: str, value: object, path: FieldPath
    ) -> object:
        if not isinstance(value, Mapping):
            self.reject(path, *_wrong_shape("a map", value))
            return None
        name_type, item = get_args(fields_by_key(model)[key][1].annotation)
        return {
            name: self._section(item, one, (*path, name))
            for name, one in value.items()
            if self._validated(_adapter(name_type), name, (*path, name)) is not None
        }

    def _validated(self, adapter: TypeAdapter[object], value: object, path: FieldPath) -> object:
        try:
            return adapter.validate_python(value)
        except ValidationError as errors:
            self._distrust(path)
            for error in errors.errors():
                inner = tuple(part for part in error["loc"] if part != "[key]")
                if error["input"] is not UNKNOWN:
                    self.report(path + inner, *_explain(error))
            return None

    def _stray(
        self, model: type[Section], key: str, data: Mapping[str, object], path: FieldPath
    ) -> None:
        if refusal := model.refused.get(key):
            # What is unknown may turn out to be null.
            if data[key] is not UNKNOWN and refusal.applies_to(data[key]):
                self.report((*path, key), refusal.reason, refusal.fix)
            return
        meant, fix = guess_field(model, key)
        self.report((*path, key), "is not a known field", fix)
        if meant and data.get(meant) is None:
            self._distrust((*path, meant))


def guess_field(model: type[Section], key: str) -> tuple[str | None, str]:
    """Return the field of `model` that an unknown key may stand for, and the fix to suggest."""
    fields = fields_by_key(model)
    homes = [
        name
        for name, (_, info) in fields.items()
        if is_section(info.annotation) and key in fields_by_key(info.annotation)
    ]
    if homes:
        return homes[0], f"It belongs under {' or '.join(homes)}: check the indentation."
    meant = nearest(key, [*fields, *model.refused])
    if not key.isprintable():
        return meant, "It holds an invisible character, such as a no-break space. Retype the line."
    if meant and meant in model.refused:
        return None, f"Did you mean {meant}? That {model.refused[meant].reason}."
    if meant:
        return meant, f"Did you mean {meant}?"
    if 0 < len(fields) <= 12:
        return None, f"Remove it, or use one of: {', '.join(fields)}."
    return None, "Remove it, or check its indentation. `kubewright schema` lists every field."


@cache
def _validator(model: type[Section], key: str) -> TypeAdapter[object]:
    info = fields_by_key(model)[key][1]
    annotation: Any = info.annotation
    return TypeAdapter(Annotated[annotation, *info.metadata] if info.metadata else annotation)


_adapter = cache(TypeAdapter)


def _wrong_shape(desired: str, value: object) -> tuple[str, str]:
    # Text in the wrong place is not shown: it may be a file's content or a key.
    found = "text" if isinstance(value, str) else describe(value)
    form = "- item" if desired == "a list" else "key: value"
    return f"must be {desired}, not {found}", f"Write each entry on its own line, as `{form}`."


def _explain(error: Mapping[str, Any]) -> tuple[str, str]:
    value, context = error["input"], error.get("ctx", {})
    match error["type"]:
        case "value_error" if isinstance(context["error"], Invalid):
            return context["error"].message, context["error"].fix
        case "list_type":
            return _wrong_shape("a list", value)
        case "dict_type":
            return _wrong_shape("a map", value)
        case "greater_than_equal":
            return f"{describe(value)} is too small", f"Use {context['ge']} or more."
        case "less_than_equal":
            return f"{describe(value)} is too large", f"Use {context['le']} or less."
        case "literal_error":
            choices = context["expected"].split("'")[1::2]
            return f"cannot be {describe(value)}", choose(value, choices)
    return error["msg"], "Correct the value, or remove it."
