"""When a node needs its radio: from a guard time before the slots that concern it, and to search.

A node next to the sink, which always listens, searches by sending JOIN. Any other must first overhear a neighbour, and
so listens for a whole period. Both wait longer after each try, so that a search that goes on for months keeps the
receiver on for about a hundredth of the time in the first case, and a thirtieth in the second.
`direct` adds to this in its own `search`.
"""

from sparsemote_node.network.session import Entropy
from sparsemote_node.network.station import Station
from sparsemote_node.settings import DIRECT, SHORTEST_NAP_MS, Settings
from sparsemote_node.viper import const

PROBE_GAP_SLOTS = const(256)  # the longest, before up to a quarter of jitter
SCAN_GAP_PERIODS = const(31)
LONGEST_MS = const(1 << 29)


def lead_ms(settings: Settings, wake_ms: int) -> int:
    """The guard time: how long before its use the radio is woken, if the clock is sure."""
    return 2 * settings.late_ms + wake_ms


def shortest_rest_ms(wake_ms: int) -> int:
    """The radio is put to sleep only for longer than this."""
    return wake_ms + SHORTEST_NAP_MS


class ListenSchedule:
    def __init__(self, settings: Settings, station: Station, entropy: Entropy, wake_ms: int) -> None:
        self.listening = False  # the radio is to be awake
        self._settings = settings
        self._station = station
        self._entropy = entropy
        self._wake_ms = wake_ms
        self._probes = settings.parent == settings.nodes or settings.exchange == DIRECT
        self._scans = settings.parent != settings.nodes or settings.exchange != DIRECT
        self._needed = False  # by the exchange, at the last `plan`
        self._searching = False
        self._linger_ms = 0  # for which the receiver stays on, whatever else happens
        self._overtime_ms = 0  # for which it stays on after a silent slot, since this clock may be the fast one
        self._attending_ms = 0  # and for which a subclass needs it, as of this `plan`
        self._scan_ms = 0  # left of a scan
        self._next_probe_ms = self._next_scan_ms = 0
        self._probe_gap = self._scans_done = 0

    def advance(self, passed_ms: int) -> None:
        if self._linger_ms:
            self._linger_ms = max(0, self._linger_ms - passed_ms)
        if self._overtime_ms:
            self._overtime_ms = max(0, self._overtime_ms - passed_ms)
        if self._searching:
            self._search(passed_ms)

    def sent(self) -> None:
        """The frame must get out."""
        self._linger_ms = max(self._linger_ms, self._settings.slot_ms)

    def plan(self, converting_ms: int) -> int:
        """Set `listening` after the station has looked ahead; return for how long nothing is due.

        If `converting_ms` is not 0, there will be a record to send after that long.
        """
        station, session, clock = self._station, self._station.session, self._station.clock
        if self._searching != session.seeking:
            self._begin_or_end_search()
        ends = self._needed and not station.listening
        if ends or self._overtime_ms:
            doubt_ms = clock.doubt_ms(0)
            if not doubt_ms or (ends and doubt_ms > self._settings.late_ms):
                self._overtime_ms = doubt_ms
        self._needed = self.listening = station.listening
        if station.listening and not self._searching:
            return station.idle_ms

        radio_ms = station.radio_ms if session.in_step or session.wait_ms else LONGEST_MS
        if converting_ms:
            radio_ms = min(radio_ms, clock.next_send_ms(clock.elapsed_ms + converting_ms) - clock.elapsed_ms)
        if self._searching:
            radio_ms = min(radio_ms, self._next_probe_ms if self._probes else LONGEST_MS)
            radio_ms = min(radio_ms, self._next_scan_ms if self._scans else LONGEST_MS)
        staying_ms = max(self._linger_ms, self._overtime_ms, self._attending_ms)
        idle_ms = min(station.idle_ms, radio_ms, staying_ms or LONGEST_MS, self._scan_ms or LONGEST_MS)
        doubt_ms = clock.doubt_ms(radio_ms) if session.in_step else 0
        rest_ms = radio_ms - lead_ms(self._settings, self._wake_ms) - doubt_ms
        if staying_ms or self._scan_ms or session.wait_ms or rest_ms <= shortest_rest_ms(self._wake_ms):
            self.listening = True
        return idle_ms if self.listening else min(idle_ms, rest_ms)

    def _begin_or_end_search(self) -> None:
        self._searching = not self._searching
        self._scan_ms = self._next_scan_ms = self._scans_done = 0
        self._next_probe_ms = self._settings.first_slot * self._settings.slot_ms  # not all at once
        self._probe_gap = 2

    def _search(self, passed_ms: int) -> None:
        settings, session = self._settings, self._station.session
        self._next_probe_ms = max(0, self._next_probe_ms - passed_ms)
        self._next_scan_ms = max(0, self._next_scan_ms - passed_ms)
        if 0 < self._scan_ms <= passed_ms and session.founds and not session.mark:
            session.found(0)
        self._scan_ms = max(0, self._scan_ms - passed_ms)
        if self._probes and not self._next_probe_ms:
            gap = self._probe_gap = min(2 * self._probe_gap, PROBE_GAP_SLOTS)
            gap += self._entropy.number() % (gap // 4 + 4)
            self._next_probe_ms = min(gap, LONGEST_MS // settings.slot_ms) * settings.slot_ms
            if session.seeking and not session.wait_ms:
                self._probe()
        if self._scans and not self._next_scan_ms:
            self._begin_scan()

    def _probe(self) -> None:
        self._station.session.ask(self._settings.nodes, self._waking_ms(), 0)

    def _waking_ms(self) -> int:
        return 0 if self.listening else self._wake_ms

    def _begin_scan(self) -> None:
        settings = self._settings
        # Nodes that were switched on together stop at different times, so that most find the first one's session.
        self._scan_ms = settings.period_ms + (1 + settings.station % 4) * (self._station.clock.cycle_ms << 1)
        self._scans_done = min(self._scans_done + 1, SCAN_GAP_PERIODS, (LONGEST_MS >> 1) // settings.period_ms)
        self._next_scan_ms = self._scan_ms + self._scans_done * settings.period_ms
