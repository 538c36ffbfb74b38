"""A run with the work shared among its stations, beside one in which each station does all of its own."""

import pytest

from sparsemote.emulator import inboxes, sharing
from sparsemote.emulator.backends import InProcessPort, node_behind
from sparsemote.emulator.loop import Emulator
from sparsemote.sink import spokes
from sparsemote_node import assembly, peer
from sparsemote_node.exchange import star
from sparsemote_node.link.cipher import Siv
from sparsemote_node.link.frames import Link
from sparsemote_node.peer import Peer
from tests.support.networks import emulator_of, setup_of
from tests.support.traces import packets

ROUGH = [{"kind": kind, "chance": 0.2} for kind in ("corruption", "duplication", "stray-bytes", "wrong-key")]
DRIFT = [{"kind": "drift", "ppm": 500}]
CASES = [
    ("paper-six", {"rounds": 2, "channel__loss": 0.8, "signal__samples": 48}),  # so that nodes hold different readings
    ("demo", {"rounds": 5, "network__nodes": 14, "network__range_m": 90, "cold_start": True, "faults": ROUGH + DRIFT}),
    ("dense-consensus", {"rounds": 1, "signal__samples": 8, "channel__loss": 0.2, "faults": DRIFT}),
    ("lora-thirty", {"rounds": 10, "network__nodes": 8, "faults": ROUGH}),
]


def record(setup, emulator):
    """What the nodes found and spent, and all that was sent."""
    found = [
        result and (result.round, result.complete, result.converged, result.entries, result.noise_deviation)
        for outcome in emulator.rounds(setup.world.inputs())
        for result in outcome.results
    ]
    return found, [amounts.tolist() for amounts in emulator.meter.activity], emulator.capture.data


@pytest.mark.parametrize(("name", "changes"), CASES)
def test_sharing_changes_no_byte(monkeypatch, name, changes):
    setup = setup_of(name, **changes)
    shared = record(setup, emulator_of(setup))
    monkeypatch.setattr(assembly, "Link", Link)
    monkeypatch.setattr(peer, "build_solver", assembly.build_solver)
    monkeypatch.setattr(star, "Siv", Siv)
    monkeypatch.setattr(spokes, "Siv", Siv)
    sharing._frames.clear()
    sharing._packets.clear()
    assert shared == record(setup, Emulator(setup, [node_behind(InProcessPort(name)) for name in setup.network.ids]))


@pytest.mark.parametrize(("name", "changes"), CASES[:3])
def test_a_node_that_works_after_every_frame_does_the_same(monkeypatch, name, changes):
    """As a board's loop may. It shows that `receive` says False only where the outputs really hold."""
    setup = setup_of(name, **changes)
    sparing = record(setup, emulator_of(setup))
    receive = Peer.receive
    monkeypatch.setattr(Peer, "receive", lambda *arguments: receive(*arguments) or True)
    assert sparing == record(setup, emulator_of(setup))


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("demo", {"rounds": 2, "network__nodes": 14, "channel__loss": 0, "board__sensor": "ds18b20"}),
        ("demo", {"rounds": 6, "network__nodes": 14, "channel__loss": 0, "network__battery_j": 300}),
        ("dense-consensus", {"rounds": 1, "signal__samples": 8}),
    ],
)
def test_frames_that_wait_for_their_receiver_change_nothing(monkeypatch, name, changes):
    """Without loss, since frames that start in the same millisecond may draw their chances in another order."""
    setup = setup_of(name, **changes)
    found, spent, trace = record(setup, emulator_of(setup))
    monkeypatch.setattr(inboxes, "FEWEST_NODES", 0)
    emulator = emulator_of(setup)
    assert emulator._inboxes
    found_later, spent_later, trace_later = record(setup, emulator)
    assert (found_later, spent_later, sorted(packets(trace_later))) == (found, spent, sorted(packets(trace)))
