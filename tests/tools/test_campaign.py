import re

import pytest

from sparsemote.emulator.energy import Meter
from sparsemote.sink.bands import Bands
from sparsemote.sink.duty import DutyCycle
from sparsemote.sink.spokes import KnownSpoke, Ticket
from sparsemote.tracking.forecast.forecaster import Forecaster
from sparsemote.tracking.model import Standing
from sparsemote_node.exchange import flood, star
from sparsemote_node.exchange.band import Band
from sparsemote_node.exchange.direct import reporting
from sparsemote_node.exchange.direct.route import Route
from sparsemote_node.exchange.star import Spoke
from sparsemote_node.link.cipher import Siv
from sparsemote_node.link.frames import ANSWER, Link
from sparsemote_node.network.clock import Clock
from sparsemote_node.network.session import Session
from tests.support.programs import load_program

campaign = load_program("campaign")
SEEDS, TREE_SEEDS, STAR_SEEDS = range(40), range(55, 70), range(70, 100)


def test_a_short_campaign_tries_every_fault_and_breaks_nothing():
    assert len({fault["kind"] for seed in SEEDS for fault in campaign.draw(seed)[1]["faults"]}) == 16
    assert sum(campaign.draw(seed)[1]["cold_start"] for seed in SEEDS) >= 5
    assert list(filter(None, map(campaign.check, SEEDS))) == []


def skip_the_tag(patch):
    open_ = Link.open
    patch.setattr(Link, "open", lambda self: open_(self) or True)


def drop_retransmissions(patch):
    """A neighbour's bitmap can add to what it is thought to hold, and never takes away."""
    copy = flood.copy

    def merge(out, source, at, start, length):
        kept = bytes(out[at : at + length])
        end = copy(out, source, at, start, length)
        if start == flood.BODY_AT + 1:
            out[at:end] = bytes(old | new for old, new in zip(kept, out[at:end], strict=True))
        return end

    patch.setattr(flood, "copy", merge)
    patch.setattr(reporting, "copy", merge)


def take_replays(patch):
    patch.setattr(Clock, "fresh", lambda self, round_, sent_ms: True)


def take_any_answer(patch):
    take = Session.take

    def credulous(self):
        link = self._link
        if link.kind == ANSWER:
            sealed = bytes(link.incoming.message)
            link.open()
            self._challenge, link.incoming.message[:] = bytes(link.incoming.message[10:16]), sealed
        take(self)

    patch.setattr(Session, "take", credulous)


def never_ask(patch):
    patch.setattr(Session, "ask", lambda self, station, delay_ms, slots: None)


def listen_for_free(patch):
    patch.setattr(Meter, "settle", lambda self, node, now_ms: True)


@pytest.mark.parametrize(
    ("plant", "message"),
    [
        (skip_the_tag, "changed a station"),
        (drop_retransmissions, "within 3 of healing"),
        (take_replays, "changed a station"),
        (take_any_answer, "changed a station"),
        (never_ask, "within 40 of healing"),
        (listen_for_free, "energy does not add up"),
    ],
)
def test_a_planted_bug_is_caught_with_the_command_that_repeats_it(monkeypatch, plant, message):
    plant(monkeypatch)
    seed, failure = next((seed, failure) for seed in SEEDS if (failure := campaign.check(seed)))
    assert message in failure
    assert failure.endswith(f"python tools/campaign.py {seed} 1")


def test_a_short_campaign_of_dead_relays_breaks_nothing():
    assert list(filter(None, map(campaign.check, TREE_SEEDS))) == []


def ignore_calls(patch):
    patch.setattr(Route, "hear_call", lambda self, round_: None)


def offer_without_a_route(patch):
    """A node that keeps a living parent takes itself for rooted, though that parent may be cut off."""
    reset = Route.reset

    def hasty(self):
        reset(self)
        if self.called() and not self._settings.relays:
            self._root(0)

    patch.setattr(Route, "reset", hasty)


@pytest.mark.parametrize(
    ("plant", "message"), [(ignore_calls, "unheard 3 rounds after a death"), (offer_without_a_route, "make a loop")]
)
def test_a_bug_planted_in_the_routes_is_caught(monkeypatch, plant, message):
    plant(monkeypatch)
    assert any(message in (campaign.check(seed) or "") for seed in TREE_SEEDS)


def test_a_short_campaign_of_stars_breaks_nothing():
    assert len({fault["kind"] for seed in STAR_SEEDS for fault in campaign.draw(seed)[1]["faults"]}) >= 15
    assert list(filter(None, map(campaign.check, STAR_SEEDS))) == []


def take_any_ticket(patch):
    patch.setattr(KnownSpoke, "ticket", lambda self, code, ticks, sent_ms, slack_ms: Ticket(code, sent_ms - ticks))


def leave_answers_unbound(patch):
    seal, open_ = Siv.seal, Siv.open
    patch.setattr(Siv, "seal", lambda self, message, at, end, bound=b"": seal(self, message, at, end))
    patch.setattr(Siv, "open", lambda self, message, at, length, bound=b"": open_(self, message, at, length))


def trust_any_memory(patch):
    patch.setattr(Spoke, "_check", lambda self, state: bytes(6))


def never_rest(patch):
    give_up = Spoke._give_up
    patch.setattr(Spoke, "_give_up", lambda self: (give_up(self), setattr(self, "_turns", 1)))


def give_up_for_good(patch):
    give_up = Spoke._give_up
    patch.setattr(Spoke, "_give_up", lambda self: (give_up(self), setattr(self, "_turns", 60_000)))


def ignore_the_duty_cycle(patch):
    patch.setattr(DutyCycle, "allows", lambda self, now_ms, airtime_ms: True)


@pytest.mark.parametrize(
    ("plant", "message", "drawn"),
    [
        (take_any_ticket, "changed a station", "replay"),
        (leave_answers_unbound, "changed a station", "replay"),
        (trust_any_memory, "damaged", "corrupt-memory"),
        (never_rest, "did not back off", "'selection.count': 1,.*sink-loss"),
        (give_up_for_good, "unheard", "sink-loss"),
        (ignore_the_duty_cycle, "duty cycle", "{'loss': 0.1}"),
    ],
)
def test_a_bug_planted_in_the_star_is_caught(monkeypatch, plant, message, drawn):
    """To save time, only in scenarios that draw what it takes."""
    plant(monkeypatch)
    seeds = (seed for seed in range(1000) if seed % 100 in STAR_SEEDS and re.search(drawn, str(campaign.draw(seed))))
    assert any(message in (campaign.check(seed) or "") for seed in seeds)


def test_a_short_campaign_of_watches_breaks_nothing():
    assert list(filter(None, map(campaign.check, range(40, 55)))) == []


def forget_the_age(patch):
    patch.setattr(Band, "pass_turns", lambda self, turns: None)
    patch.setattr(Forecaster, "forecast", lambda self, nodes, readings, trends: [b"\4\0\0\0"] * len(nodes))


def trust_every_silence(patch):
    patch.setattr(Bands, "_standing", lambda self, copy: Standing.QUIET)


def watch_only_the_first(patch):
    patch.setattr(star, "all_within", lambda bands, *sample, real=star.all_within: real(bands[:1], *sample))


@pytest.mark.parametrize(
    ("plant", "drawn"),
    [(forget_the_age, "tolerance"), (trust_every_silence, "sink-loss"), (watch_only_the_first, "humidity")],
)
def test_a_bug_planted_in_the_watch_is_caught(monkeypatch, plant, drawn):
    plant(monkeypatch)
    seeds = (seed for seed in range(1000) if 40 <= seed % 100 < 55 and drawn in str(campaign.draw(seed)))
    assert any("the guarantee does not hold" in (campaign.check(seed) or "") for seed in seeds)
