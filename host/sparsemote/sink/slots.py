"""The sink's station with `flood` and `direct`, which is the firmware's own."""

import math
from dataclasses import replace
from typing import cast

import numpy as np

from sparsemote.arrays import Indices
from sparsemote.sink.station import Callers, Gathered, NodeStatus, node_status
from sparsemote_node.assembly import build_station
from sparsemote_node.exchange.direct.gathering import Gathering
from sparsemote_node.exchange.direct.reporting import BEST_QUALITY
from sparsemote_node.exchange.gossip import Gossip
from sparsemote_node.network.listening import PROBE_GAP_SLOTS
from sparsemote_node.network.saved import SAVED_BYTES, restore, save
from sparsemote_node.settings import CAUSE_SHIFT, QUALITY_SHIFT, Settings
from sparsemote_node.viper import halfwords, words


class SlotStation:
    """See `SinkStation`."""

    answering = False

    def __init__(
        self, settings: Settings, planned: Indices, key: bytes, seed: bytes, now_ms: int, saved: bytes, away_ms: int
    ) -> None:
        """It goes on from what `save` gave `away_ms` ago, or founds a session. `seed` must differ at each start.

        With `direct`, each node is taken to have its `planned` parent until it tells of another.
        """
        self.idle_ms = 0
        self.station = build_station(settings, key, seed, now_ms, 0)[0]
        self._clock, self._gossip = self.station.clock, cast(Gossip, self.station.exchange)
        self._session, self._settings = self.station.session, settings
        self._planned = planned
        self._told = self._gossip.branch.parents if isinstance(self._gossip, Gathering) else halfwords(0)
        if restore(self.station, saved[:SAVED_BYTES], away_ms):
            for node, parent in np.frombuffer(saved[SAVED_BYTES:], "<u2").reshape(-1, 2).tolist():
                self._told[node] = parent
        else:
            self._session.found(PROBE_GAP_SLOTS * 4 // 3 * settings.slot_ms)  # by then all that search have asked

    @property
    def turn(self) -> tuple[int, int]:
        return self._session.mark, self._clock.round

    @property
    def active(self) -> bool:
        return self._session.active

    @property
    def began_ms(self) -> int:
        return self._clock.elapsed_ms

    @property
    def until_next_ms(self) -> int:
        return self._settings.period_ms - self._clock.elapsed_ms

    def advance(self, now_ms: int) -> None:
        self.station.advance(now_ms)

    def receive(self, heard: bytes, strength_dbm: float | None) -> None:
        self.station.receive(bytearray(heard), 0, len(heard))

    def transmit(self) -> bytes:
        sending = self.station.transmit()
        self.station.look_ahead()
        self.idle_ms = self.station.idle_ms
        return bytes(self.station.link.wire[:sending])

    def announce(self, selected: Indices) -> None:
        table = self._gossip.table
        if self._settings.announced:
            chosen = np.zeros(8 * table.layout.selection_cells * table.layout.cell_bytes, bool)
            chosen[selected] = True
            bitmap = bytearray(np.packbits(chosen, bitorder="little"))
            table.put(0, table.layout.selection_cells, bitmap, 0, len(bitmap))
            self._gossip.notice()

    def ready(self) -> bool:
        return self._gossip.ready()

    def gathered(self) -> Gathered:
        settings, record_words = self._settings, self._gossip.table.layout.record_words
        most = settings.most_selected * record_words
        places, contents = halfwords(most), words(most)
        count = self._gossip.table.unpack(places, contents, record_words)
        nodes, word = np.divmod(np.array(places[:count], np.intp), record_words)
        values = np.array(contents[:count], np.intp)
        reading = word < settings.rows
        status = np.full((settings.nodes, settings.status_words), -1, np.intp)
        status[nodes[~reading], word[~reading] - settings.rows] = values[~reading]
        reporters = np.flatnonzero((status >= 0).all(axis=1))
        statuses = list(map(self._status, reporters.tolist(), status[reporters, 0].tolist()))
        rows = nodes[reading] * settings.rows + word[reading]
        return Gathered(rows, values[reading], statuses, status[reporters, 1:])

    def callers(self) -> Callers:
        session, link, nodes = self._session, self.station.link, range(self._settings.nodes)
        joined, outdated = ([node] if node in nodes else [] for node in (session.answered, link.outdated))
        found = Callers(joined, outdated, bool(session.strangers))
        session.answered, link.outdated, session.strangers = -1, -1, 0
        return found

    def save(self) -> bytes:
        """Keep it before a round's first frame, or a restart may use that round again."""
        return save(self.station) + np.array([told for told in enumerate(self._told) if told[1]], "<u2").tobytes()

    def _status(self, node: int, word: int) -> NodeStatus:
        quality, rest = divmod(word, 1 << QUALITY_SHIFT)
        cause, battery_mv = divmod(rest, 1 << CAUSE_SHIFT)
        status = node_status(node, battery_mv, cause)
        if not self._told:
            return status
        parent = self._told[node] - 1 if self._told[node] else int(self._planned[node])
        share = round((quality - 1) / (BEST_QUALITY - 1), 2) if quality else math.nan
        return replace(status, parent=parent, link_quality=share)
