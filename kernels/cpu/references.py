"""Pass a named tuple by its address.

Numba passes each field of a tuple as an argument of its own, and with the sweep's many fields and
many helpers that doubles the time to compile. After inlining, the code is the same.
"""

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import lower_getattr_generic, models, register_model

from hmrnn_core.kernels.cpu.vector import I32, Lowering, primitive


class Reference(types.Type):
    """The address of a named tuple, whose fields can be read."""

    def __init__(self, record: types.BaseNamedTuple) -> None:
        self.record = record
        self.fields = dict(zip(record.fields, record.types, strict=True))
        super().__init__(f"{record.instance_class.__name__}_{hash(record) & (2**64 - 1):x}")


@register_model(Reference)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, reference: Reference) -> None:
        pointer = manager.lookup(reference.record).get_value_type().as_pointer()
        super().__init__(manager, reference, pointer)


@infer_getattr
class _Fields(AttributeTemplate):
    key = Reference

    def generic_resolve(self, reference: Reference, name: str) -> types.Type:
        return reference.fields.get(name)


@lower_getattr_generic(Reference)
def _read_field(
    _: BaseContext, builder: ir.IRBuilder, reference: Reference, address: ir.Value, name: str
) -> ir.Value:
    place = reference.record.fields.index(name)
    return builder.load(builder.gep(address, [I32(0), I32(place)], inbounds=True))


@primitive
def by_reference(record: types.BaseNamedTuple) -> Lowering:
    """A reference to a copy of `record`, which lasts as long as the caller runs."""
    return Reference(record), cgutils.alloca_once_value
