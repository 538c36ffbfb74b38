"""Read a few sensors, know the whole field.

The public names are imported at first use, so that the command line starts without NumPy.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from sparsemote.errors import InputError, NodeError
from sparsemote.garbage import collected_rarely

if TYPE_CHECKING:
    from sparsemote.emulator.run import run
    from sparsemote.flashing.build import build
    from sparsemote.flashing.flash import flash
    from sparsemote.flashing.footprint import footprint
    from sparsemote.flashing.identity import boards
    from sparsemote.notebook import Tracker
    from sparsemote.papers.reproduce import reproduce
    from sparsemote.planning.plan import plan
    from sparsemote.recovery import recover
    from sparsemote.selection.lifetime import lifetime_bound
    from sparsemote.selection.select import select_nodes
    from sparsemote.service.live_sink import live_sink
    from sparsemote.sweeps.sweep import sweep

__all__ = [
    "InputError",
    "NodeError",
    "Tracker",
    "boards",
    "build",
    "flash",
    "footprint",
    "lifetime_bound",
    "live_sink",
    "plan",
    "recover",
    "reproduce",
    "run",
    "select_nodes",
    "sweep",
]

_HOMES = {
    "Tracker": "notebook",
    "boards": "flashing.identity",
    "build": "flashing.build",
    "flash": "flashing.flash",
    "footprint": "flashing.footprint",
    "lifetime_bound": "selection.lifetime",
    "live_sink": "service.live_sink",
    "plan": "planning.plan",
    "recover": "recovery",
    "reproduce": "papers.reproduce",
    "run": "emulator.run",
    "select_nodes": "selection.select",
    "sweep": "sweeps.sweep",
}


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with collected_rarely():
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
