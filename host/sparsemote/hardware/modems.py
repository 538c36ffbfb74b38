"""Modems by name, and where their figures come from. None was measured by us.

sx1262  With the board's 42 mA, 130 mA sending at +14 dBm and 50 listening. The currents above +14 dBm are assumed.
espnow  With the board, about 100 mA listening. The sending current and the time to start Wi-Fi are assumed.
hc-12   The maker's manual, at 5 V. The preamble and the sleeping current are assumed.
e22     The maker's default rate, of which bytes get 0.6: the manual gives 1.5 s for 100 bytes at 1,200 bit/s. The
        preamble and the currents are assumed, for a 22 dBm module.
nm3     Newcastle University's specification, at 5 V. The preamble gives its 463 bit/s for 64 bytes. Its makers' own
        sensor node waits 7 s for it to start. The levels are their simulator's, with moderate echoes.
whoi    ns-3's model of the WHOI Micro-Modem at its slowest rate. Its source level and the noise are our estimates.

A modem on a UART is charged at full power whatever `power_dbm` says, since its makers give no current for less.
"""

import math
from dataclasses import dataclass, replace
from typing import Literal

from sparsemote.hardware.lora import Lora

_BITS_ON_A_UART = 10  # a byte, with its start and stop bits
TCXO_VOLTS = (1.6, 1.7, 1.8, 2.2, 2.4, 2.7, 3.0, 3.3)  # that an SX1262 can give its oscillator, by their codes
_SX1262_SENDING_MA = {14: 88, 17: 95, 20: 102, 22: 118}  # up to so many dBm


@dataclass(frozen=True)
class Modem:
    bitrate: int  # nominal, on the air
    preamble_ms: int  # of every frame
    send_w: float
    receive_w: float
    listen_w: float
    sleep_w: float
    compute_w: float = 0  # on top of all else, while the board solves
    volts: float = 5  # at which the powers hold
    frequency_khz: float = 10
    target_w: float | None = None  # with power control, what must arrive; `send_w` is then the most it can send
    path_loss_db: float | None = None  # of an acoustic modem: the most at which its packets still arrive
    range_m: float | None = None  # the user's own figure, in place of what that gives
    slack_ms: int = 2  # how much later than `soonest_ms` a frame may arrive
    # The rest is of a modem that a board can drive.
    control: Literal["pins", "at", "none", "spi", "wifi", "supply"] | None = (
        None  # how it is put to sleep; None if no board can
    )
    packets: bool = False  # it keeps packets whole and apart, where a modem on a UART gives a stream of bytes
    turn_ms: int = 0  # after it has sent, until it can hear an answer
    lora: Lora | None = None
    baud: int = 9600
    buffered: bool = False  # it sends only when the whole frame is in, and puts it out only when it has all come
    rate_share: float = 1  # of the nominal rate, that the bytes of a long frame really get
    wake_ms: int = 0  # the most that waking it takes
    doze_ms: int = 0  # for which it and the board stay on while it is put to sleep
    most_bytes: int = 255
    power_dbm: int | None = None  # that `flash` sets
    levels_dbm: tuple[int, ...] = ()  # that it can be set to

    @property
    def needs_gateway(self) -> bool:
        """A computer has no port for it, so the sink reaches it through a board."""
        return self.control in ("spi", "wifi")

    def airtime_ms(self, size: int) -> int:
        """For how long its transmitter is on. One that does not buffer is no quicker than its UART."""
        if self.lora:
            return math.ceil(self.lora.airtime_ms(size))
        bitrate = self.bitrate * self.rate_share if self.buffered else self.through_bitrate
        return self.preamble_ms + math.ceil(size * 8000 / bitrate)

    def buffering_ms(self, size: int) -> int:
        """A frame's time on the UART before it goes on the air, and again after."""
        return math.ceil(size * _BITS_ON_A_UART * 1000 / self.baud) if self.buffered else 0

    def transit_ms(self, size: int) -> int:
        """From one station's write until another has the whole frame."""
        return self.airtime_ms(size) + 2 * self.buffering_ms(size)

    def soonest_ms(self, size: int) -> int:
        """The same at the nominal rate. Stations set their clocks by it, since it is never too long."""
        return self.preamble_ms + math.ceil(size * 8000 / self.through_bitrate)

    def late_ms(self, size: int) -> int:
        """How much later than `soonest_ms` a frame of up to this size may arrive."""
        return max(self.slack_ms, self.transit_ms(size) - self.soonest_ms(size))

    @property
    def reach_m(self) -> float | None:
        """How far it is heard, by Thorp's absorption. None if that is the network's to say, as with a radio."""
        from sparsemote.reference.acoustics import PRACTICAL, SPHERICAL, reach_m  # `--help` lists modems without NumPy

        limits = [self.range_m] if self.range_m else []
        if self.path_loss_db and not limits:
            limits.append(reach_m(self.path_loss_db, self.frequency_khz, SPHERICAL))
        if self.target_w:
            limits.append(
                reach_m(10 * math.log10(max(self.send_w / self.target_w, 0.1)), self.frequency_khz, PRACTICAL)
            )
        return min(limits, default=None)

    def tuned(self, lora: Lora, power_dbm: int) -> "Modem":
        """The SX1262 with these settings."""
        sending_ma = next((ma for dbm, ma in _SX1262_SENDING_MA.items() if power_dbm <= dbm), 0)
        timing = replace(self, lora=lora, bitrate=lora.bitrate, preamble_ms=lora.overhead_ms)
        return replace(timing, power_dbm=power_dbm, send_w=sending_ma * self.volts / 1000)

    @property
    def tuning(self) -> dict[str, int]:
        """What the firmware's driver of an SX1262 is told, by the names that it knows."""
        if self.lora is None or self.power_dbm is None:
            return {}
        return {
            "frequency_khz": round(1000 * self.lora.frequency_mhz),
            "spreading_factor": self.lora.spreading_factor,
            "bandwidth_khz": self.lora.bandwidth_khz,
            "power_dbm": self.power_dbm,
        }

    @property
    def through_bitrate(self) -> int:
        """The nominal rate from one station's UART to another's."""
        if self.control is None or self.packets:
            return self.bitrate
        line_s, air_s = _BITS_ON_A_UART / self.baud, 8 / self.bitrate
        return math.ceil(8 / (air_s + 2 * line_s if self.buffered else max(air_s, line_s)))


MODEMS = {
    "hc-12": Modem(
        9600, 5, send_w=0.5, receive_w=0.08, listen_w=0.08, sleep_w=1.1e-4, control="at", slack_ms=80,
        wake_ms=130, doze_ms=100, power_dbm=8, levels_dbm=(-1, 2, 5, 8, 11, 14, 17, 20),
    ),
    "e22": Modem(
        2400, 60, send_w=0.363, receive_w=0.04, listen_w=0.04, sleep_w=6.6e-6, volts=3.3, control="pins", slack_ms=200,
        buffered=True, rate_share=0.6, wake_ms=110, most_bytes=240, power_dbm=13, levels_dbm=(10, 13, 17, 22),
    ),
    "transparent": Modem(9600, 0, send_w=0.5, receive_w=0.08, listen_w=0.08, sleep_w=0.08, control="none", slack_ms=50),
    # The currents of these two are on top of the board's. `Scenario.modem` tunes the first.
    "sx1262": Modem(
        0, 0, send_w=0, receive_w=0.0264, listen_w=0.0264, sleep_w=0, volts=3.3, control="spi", packets=True,
        slack_ms=40, turn_ms=20, wake_ms=35, power_dbm=14, levels_dbm=tuple(range(-9, 23)),
    ),
    "espnow": Modem(
        1_000_000, 1, send_w=0.66, receive_w=0.2, listen_w=0.2, sleep_w=0, volts=3.3, control="wifi", packets=True,
        slack_ms=20, wake_ms=100, most_bytes=250,
    ),
    # The loss that each bears is its source level, less the noise of sea state 6 and the margin it needs.
    "nm3": Modem(
        640, 306, send_w=1.5, receive_w=0.025, listen_w=0.0125, sleep_w=0, frequency_khz=28, path_loss_db=168 - 89 + 2,
        control="supply", packets=True, buffered=True, slack_ms=50, wake_ms=7000, most_bytes=64,
    ),
    "whoi": Modem(80, 0, send_w=50, receive_w=0.158, listen_w=0.158, sleep_w=0.0058, path_loss_db=185 - 94 - 10),
    # The selection paper's: every frame takes 10 ms, and only sending costs anything.
    "paper": Modem(10_000_000, 9, send_w=1e6, receive_w=0, listen_w=0, sleep_w=0, target_w=0.05),
}  # fmt: skip
