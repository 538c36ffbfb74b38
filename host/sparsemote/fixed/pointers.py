"""Viper's pointers for numba: the bare address of a buffer's items.

numba's own buffer types would allocate a record for each argument of each call, and test each index for its sign.
"""

from typing import Any

from numba import types
from numba.extending import NativeValue, models, register_model, unbox


class Pointer(types.CPointer):  # type: ignore[misc]
    def __init__(self, item: Any) -> None:
        super().__init__(item)
        self.name = f"viper {item}*"


register_model(Pointer)(models.PointerModel)
BY_ITEM_BYTES = {1: Pointer(types.uint8), 2: Pointer(types.uint16), 4: Pointer(types.int32)}


@unbox(Pointer)  # type: ignore[untyped-decorator]
def _address(kind: Pointer, value: Any, call: Any) -> Any:
    """The buffer is released at once. It stays where it is, since no Python runs until the kernel returns."""
    python, builder = call.pyapi, call.builder
    view = python.alloca_buffer()
    failed = builder.icmp_signed("!=", (status := python.get_buffer(value, view)), status.type(0))
    address = builder.load(builder.bitcast(view, call.context.get_value_type(kind).as_pointer()))  # its first member
    with builder.if_then(builder.not_(failed), likely=True):
        python.release_buffer(view)
    return NativeValue(address, is_error=failed)
