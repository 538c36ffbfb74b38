"""Newcastle University's NM3 acoustic modem, from its makers' simulator, driver and sensor node.

Pings, acknowledged and echoed messages, the system timer and the noise measurements are left out. It answers E to them.

Those are in Benjamin Sherlock's nm3-python-simulator and micropython-usmart-sensor-mainloop. Their nm3driver.py has
been run against this stand-in. It is not published as a package, so no test repeats that.
"""

import math
import re
from dataclasses import dataclass
from functools import partial

from sparsemote_hil.line import Framing, Terminal, sampled
from sparsemote_hil.modems import Air, Frame, Modem
from sparsemote_hil.timeline import Timer

_SOUND_M_S = 1500
_RANGE_M = 2000
_PARSER_TIMEOUT_S = 0.1  # after which a command that is not whole is dropped
_COMMAND = re.compile(rb"\$(?:\?|A(?P<own>\d{3})|(?:B|U(?P<to>\d{3}))(?P<length>\d\d))")
_UNFINISHED = re.compile(rb"\$(A\d{0,2}|B\d?|U\d{0,4})?")
_ERROR = b"E"


@dataclass(frozen=True)
class _Sound:
    """What goes with a packet, as its frame's `tuning`."""

    place_m: tuple[float, ...]
    to: int | None  # the address of a unicast


@dataclass(eq=False)
class _Arrival:
    frame: Frame
    heard: bool = False  # from its start, and alone


class NM3(Modem):
    """It has power while EN is high, which stands for a switch in its supply. Loose, that pin is pulled to `loose`.

    It is deaf and mute in its bootloader, for `start_s`. While it sends or receives it ignores its serial port, and
    while it takes a command it misses a packet's start. Packets that overlap where it is are all lost.
    """

    PINS = ("EN",)

    def __init__(
        self,
        place_m: tuple[float, float, float] = (0, 0, 0),
        *,
        start_s: float = 7,
        loose: int = 0,
        supply_v: float = 5,
        suffix: bytes = b"Q56D+001",  # the signal's quality and Doppler shift, which firmware from 1.1 can add
    ) -> None:
        super().__init__()
        self.address = 255
        self.collisions = 0  # packets that it lost to another, or to its own
        self.loose = self._levels["EN"] = loose
        self._place_m, self._start_s, self._supply_v, self._suffix = place_m, start_s, supply_v, suffix
        self._arrivals: list[_Arrival] = []
        self._ready_s = math.inf

    @property
    def framing(self) -> Framing:
        return Framing(9600)

    @property
    def powered(self) -> bool:
        return self.mode == "on"

    def attach(self, air: Air, station: int, terminal: Terminal) -> None:
        super().attach(air, station, terminal)
        self._pause = Timer(air.timeline, self._collected.clear)

    def power_on(self) -> None:
        self._on_pins()

    def power_cut(self) -> None:
        super().power_cut()
        self._ready_s = math.inf
        self._spoil()

    def hurry(self, skipped_s: float) -> None:
        self._ready_s -= skipped_s

    def hear(self, data: bytes, sent: Framing) -> None:
        for byte in sampled(data, sent, self.framing):
            if self._free and not self._arrivals_heard and (self._collected or byte == ord("$")):
                self._collected.append(byte)
                self._pause.start(_PARSER_TIMEOUT_S)
                self._parse()

    def sense(self, frame: Frame) -> None:
        if isinstance(frame.tuning, _Sound) and (metres := math.dist(frame.tuning.place_m, self._place_m)) <= _RANGE_M:
            Timer(self._air.timeline, partial(self._begin, _Arrival(frame))).start(metres / _SOUND_M_S)

    def receive(self, frame: Frame) -> None:
        """Sound has yet to get here."""

    @property
    def _free(self) -> bool:
        return self._air.timeline.now_s >= self._ready_s and not self._sending.running

    @property
    def _arrivals_heard(self) -> bool:
        return any(arrival.heard for arrival in self._arrivals)

    def _on_pins(self) -> None:
        if self._levels["EN"]:
            self.mode, self._ready_s = "on", self._air.timeline.now_s + self._start_s
        else:
            self.power_cut()
            self.mode = "switched off"

    def _parse(self) -> None:
        taken = bytes(self._collected)
        command = _COMMAND.match(taken)
        if not command:
            if not _UNFINISHED.fullmatch(taken):
                self._answer(_ERROR)
        elif command["length"]:
            length, to = int(command["length"]), int(command["to"]) if command["to"] else None
            if not 2 <= length <= 64 or (to or 0) > 255:
                self._answer(_ERROR)
            elif len(packet := taken[command.end() :]) == length:
                self._answer(command[0])
                self._transmit(packet, _Sound(self._place_m, to))
        elif not command["own"]:
            counts = round(self._supply_v * 65536 / 15)
            self._answer(b"#A%03dV%05dR001.001.000B2021-05-26T09:23:46" % (self.address, counts))
        elif int(command["own"]) > 255:
            self._answer(_ERROR)
        else:
            self.address = int(command["own"])
            self._answer(b"#A" + command["own"])

    def _answer(self, line: bytes) -> None:
        self._collected.clear()
        self._pause.cancel()
        self._output.send(line + b"\r\n")

    def _transmit(self, packet: bytes, sound: _Sound) -> None:
        self._start_frame(packet, 0.105 + 0.0125 * (len(packet) + 16), sound, self.address)
        self._air.begin(self._frame)

    def _radiate(self, packet: bytes) -> None:
        raise NotImplementedError("it sends only on a command")

    def _begin(self, arrival: _Arrival) -> None:
        if self._air.timeline.now_s >= self._ready_s and (self._arrivals or self._sending.running):
            self.collisions += 1 + self._arrivals_heard
            self._spoil()
        arrival.heard = self._free and not (self._arrivals or self._collected)
        self._arrivals.append(arrival)
        Timer(self._air.timeline, partial(self._end, arrival)).start(arrival.frame.ends_s - arrival.frame.starts_s)

    def _end(self, arrival: _Arrival) -> None:
        """A packet whose sender lost its power is not among the air's frames."""
        self._arrivals.remove(arrival)
        frame, sound = arrival.frame, arrival.frame.tuning
        if (
            arrival.heard
            and frame in self._air.frames
            and isinstance(sound, _Sound)
            and sound.to in (None, self.address)
        ):
            head = b"#B%03d" % (frame.address or 0) if sound.to is None else b"#U"
            self._output.send(head + b"%02d" % len(frame.data) + frame.data + self._suffix + b"\r\n")

    def _spoil(self) -> None:
        for arrival in self._arrivals:
            arrival.heard = False
