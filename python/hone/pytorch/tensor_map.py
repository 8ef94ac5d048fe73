"""A kernel's `map` operand, encoded as the judge encodes it."""

import ctypes
import functools
import itertools
import operator
from collections.abc import Callable

from ..engine import Json
from ..expression import read_expression
from .driver import check, driver
from .memory import dtype_of
from .variants import Scope

_BYTES, _ALIGNMENT = 128, 64
_REMEMBERED_ADDRESSES = 256
# The driver's numbers for types, for swizzles of so many bytes, and for fetching 128 into L2.
_REAL_TYPES = {"f16": 6, "f32": 7, "bf16": 9}
_TYPES_BY_SIZE = {1: 0, 2: 1, 4: 2, 8: 4}
_SWIZZLES = {32: 1, 64: 2, 128: 3}
_L2_PROMOTION = 2


def encoder(record: Json, scope: Scope) -> Callable[[int], "ctypes.Array[ctypes.c_char]"]:
    """The function that gives the map for a tensor at an address."""
    extents, tile = (
        [read_expression(size).evaluate(scope) for size in reversed(record[part])] for part in ("extents", "tile")
    )
    rank, element_bytes = len(extents), dtype_of(record["type"]).itemsize
    strides = [element_bytes * count for count in itertools.accumulate(extents, operator.mul)]
    wide, narrow = ctypes.c_uint64 * rank, ctypes.c_uint32 * rank
    sizes = wide(*extents), wide(*strides), narrow(*tile, *[1] * (rank - len(tile))), narrow(*[1] * rank)
    kind = _REAL_TYPES.get(record["type"], _TYPES_BY_SIZE[element_bytes])
    modes = 0, _SWIZZLES.get(tile[0] * element_bytes, 0), _L2_PROMOTION, 0

    @functools.lru_cache(_REMEMBERED_ADDRESSES)
    def encode(address: int) -> "ctypes.Array[ctypes.c_char]":
        room = ctypes.create_string_buffer(_BYTES + _ALIGNMENT)
        encoded = (ctypes.c_char * _BYTES).from_buffer(room, -ctypes.addressof(room) % _ALIGNMENT)
        tensor = ctypes.c_void_p(address)
        check(driver().cuTensorMapEncodeTiled(encoded, kind, rank, tensor, *sizes, *modes))
        return encoded

    return encode
