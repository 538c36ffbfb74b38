"""How much of a board's heap a node's own objects take."""

from array import array
from collections.abc import Iterator

from sparsemote_node.link.cipher import KEY_BYTES
from sparsemote_node.node import Node
from sparsemote_node.settings import Settings

_BLOCK_BYTES = 16  # a 32-bit MicroPython's unit of heap, and the size of an object's head
_BYTES_AN_ATTRIBUTE = 9  # two words, in a table that is nearly full
_BUFFERS = (array, bytearray, bytes)


def node_buffer_bytes(settings: Settings) -> int:
    """Its settings' tables included. All of them are made at boot."""
    return buffer_bytes(_node(settings))


def buffer_bytes(root: object) -> int:
    """Of every array under an object."""
    return sum(memoryview(value).nbytes for value in _objects(root) if isinstance(value, _BUFFERS))


def node_heap_bytes(settings: Settings) -> int:
    """Its buffers and all of its other objects, as a 32-bit MicroPython lays them out."""
    total = 0
    for value in _objects(_node(settings)):
        if isinstance(value, _BUFFERS):
            total += _blocks(memoryview(value).nbytes)
        elif isinstance(value, list | tuple):
            total += _blocks(4 * len(value))
        elif _is_instance(value):
            total += _blocks(_BYTES_AN_ATTRIBUTE * len(vars(value)))
    return total


def _blocks(size: int) -> int:
    """With the head."""
    return _BLOCK_BYTES * (1 - (-size // _BLOCK_BYTES))


def _node(settings: Settings) -> Node:
    return Node(settings, bytes(KEY_BYTES), b"", 0, 0, 0)


def _is_instance(value: object) -> bool:
    return hasattr(value, "__dict__") and not callable(value)


def _objects(root: object) -> Iterator[object]:
    seen, waiting = set(), [root]
    while waiting:
        if id(value := waiting.pop()) not in seen:
            seen.add(id(value))
            yield value
            waiting += vars(value).values() if _is_instance(value) else value if isinstance(value, list | tuple) else []
