"""Bosch's BME280 and BMP280 on I2C, from their data sheets. Normal mode, the filter and SPI are left out.

A part gives the counts from which the data sheet's floating-point formulas, with its calibration, make the climate.
"""

import random
import struct
from bisect import bisect_left
from collections.abc import Callable
from typing import NamedTuple

from sparsemote_hil.meter import Meter
from sparsemote_hil.timeline import Timeline, Timer
from sparsemote_hil.world import Climate

_CALIBRATION, _H1, _ID, _RESET, _H2 = 0x88, 0xA1, 0xD0, 0xE0, 0xE1
_CTRL_HUM, _STATUS, _CTRL_MEAS, _CONFIG, _DATA = 0xF2, 0xF3, 0xF4, 0xF5, 0xF7
_RESET_WORD, _MEASURING, _NORMAL = 0xB6, 0x08, 3
_SAMPLES = (0, 1, 2, 4, 8, 16, 16, 16)  # by the code of an oversampling
_SKIPPED = (b"\x80\0\0", b"\x80\0\0", b"\x80\0")  # pressure, temperature and humidity, as after a reset
_START_S = 2e-3
_ASLEEP_MA, _MEASURING_MA = 0.1e-3, 0.39  # 3.6 uC for one sample of each


class Calibration(NamedTuple):
    """The data sheet's dig_T1 to dig_H6. Those of T and P are by default its example's."""

    t: tuple[int, ...] = (27504, 26435, -1000)
    p: tuple[int, ...] = (36477, -10685, 3024, 2855, 140, -7, 15500, -14600, 6000)
    h: tuple[int, ...] = (75, 362, 0, 313, 50, 30)

    @classmethod
    def drawn(cls, rng: random.Random) -> "Calibration":
        """No two parts are alike. Each figure is within a tenth of the default."""
        return cls(*(tuple(round(usual * rng.uniform(0.9, 1.1)) for usual in group) for group in cls()))

    def registers(self) -> tuple[bytes, bytes]:
        """Those from 0x88, and those from 0xE1."""
        h1, h2, h3, h4, h5, h6 = self.h
        first = struct.pack("<HhhH8hxB", *self.t, *self.p, h1)
        return first, struct.pack("<hBbBbb", h2, h3, h4 >> 4, h4 & 15 | (h5 & 15) << 4, h5 >> 4, h6)

    def fine(self, count: int) -> float:
        """5120ths of a degree."""
        t1, t2, t3 = self.t
        return (count / 2**14 - t1 / 2**10) * t2 + (count / 2**17 - t1 / 2**13) ** 2 * t3

    def pascals(self, count: int, fine: float) -> float:
        p1, p2, p3, p4, p5, p6, p7, p8, p9 = self.p
        warmth = fine / 2 - 64_000
        offset = (warmth**2 * p6 / 2**15 + 2 * warmth * p5) / 4 + p4 * 2**16
        gain = p1 * (1 + (p3 * warmth**2 / 2**19 + p2 * warmth) / 2**34)
        linear = (2**20 - count - offset / 2**12) * 6250 / gain
        return linear + (p9 * linear**2 / 2**31 + p8 * linear / 2**15 + p7) / 16

    def humidity(self, count: int, fine: float) -> float:
        """Before it is cut to 0 to 100."""
        h1, h2, h3, h4, h5, h6 = self.h
        warmth = fine - 76_800
        by_h3 = 1 + h3 * warmth / 2**26
        percent = (count - 64 * h4 - h5 * warmth / 2**14) * h2 / 2**16 * by_h3 * (1 + h6 * warmth / 2**26 * by_h3)
        return percent * (1 - h1 * percent / 2**19)

    def counts(self, climate: Climate) -> tuple[int, int, int]:
        """Of pressure, temperature and humidity."""
        temperature = bisect_left(range(2**20 - 1), 5120 * climate.celsius, key=self.fine)
        fine = self.fine(temperature)
        pressure = bisect_left(range(2**20 - 1), -100 * climate.hpa, key=lambda count: -self.pascals(count, fine))
        humidity = bisect_left(range(2**16 - 1), climate.humidity, key=lambda count: self.humidity(count, fine))
        return pressure, temperature, humidity


class BME280:
    """It answers nothing while it starts. The data registers keep the last result until a measurement ends."""

    ADDRESSES = (0x76, 0x77)
    _CHIP_ID = 0x60

    def __init__(self, timeline: Timeline, serial: bytes, climate: Callable[[], Climate | None]) -> None:
        self.meter = Meter(timeline)
        self.calibration = Calibration.drawn(random.Random(serial))  # a change takes effect when it next starts
        self.conversions = 0
        self.complaints: list[str] = []  # mistakes that a real one would pass over in silence
        self._climate = climate
        self._starting = Timer(timeline, lambda: self.meter.enter("sleep", _ASLEEP_MA))
        self._measuring = Timer(timeline, self._finish)
        self._registers = bytearray(256)
        self._pointer = 0
        self._samples = (0, 0, 0)  # of the measurement under way
        self._next_control: int | None = None  # a change of mode, which waits for its end

    def supply(self, on: bool) -> None:
        if not on:
            self._starting.cancel()
            self._measuring.cancel()
            self.meter.enter("off", 0)
        elif self.meter.state == "off":
            self._start()

    def write(self, data: bytes) -> int | None:
        """Pairs of a register and its value, or a register to read from. None if it does not acknowledge."""
        if not self._answers:
            return None
        for register, value in zip(data[::2], data[1::2], strict=False):
            self._store(register, value)
        if len(data) % 2:
            self._pointer = data[-1]
        return len(data)

    def read(self, count: int) -> bytes | None:
        if not self._answers:
            return None
        start, self._pointer = self._pointer, self._pointer + count
        return bytes(self._registers[start : start + count]).ljust(count, b"\0")

    @property
    def _answers(self) -> bool:
        return self.meter.state in ("sleep", "measuring") and self._climate() is not None

    @property
    def _has_humidity(self) -> bool:
        return self._CHIP_ID == BME280._CHIP_ID

    def _start(self) -> None:
        first, second = self.calibration.registers()
        self._registers, self._next_control = bytearray(256), None
        self._put(_CALIBRATION, first if self._has_humidity else first[: _H1 - _CALIBRATION])
        self._put(_H2, second if self._has_humidity else b"")
        self._put(_DATA, b"".join(_SKIPPED[: 2 + self._has_humidity]))
        self._registers[_ID] = self._CHIP_ID
        self._measuring.cancel()
        self.meter.enter("starting", _MEASURING_MA)
        self._starting.start(_START_S)

    def _put(self, register: int, data: bytes) -> None:
        self._registers[register : register + len(data)] = data

    def _store(self, register: int, value: int) -> None:
        if register == _RESET:
            if value == _RESET_WORD:
                self._start()
        elif register == _CONFIG:
            self._registers[_CONFIG] = value & 0xFD
        elif register != _CTRL_MEAS and not (register == _CTRL_HUM and self._has_humidity):
            self.complaints.append(f"register {register:#x} is reserved or read-only")
        elif self._next_control is not None:
            return
        elif register == _CTRL_HUM:
            self._registers[_CTRL_HUM] = value & 7
        elif self._measuring.running:
            self._next_control = value
        else:
            self._control(value)

    def _control(self, value: int) -> None:
        """Only now does the humidity's oversampling take effect."""
        if value & 3 == _NORMAL:
            raise NotImplementedError("the stand-in BME280 has no normal mode")
        self._registers[_CTRL_MEAS] = value
        if value & 3:
            pressure, temperature, humidity = value >> 2 & 7, value >> 5, self._registers[_CTRL_HUM]
            self._samples = _SAMPLES[pressure], _SAMPLES[temperature], _SAMPLES[humidity]
            self._registers[_STATUS] = _MEASURING
            self.meter.enter("measuring", _MEASURING_MA)
            self._measuring.start((1.25 + 2.3 * sum(self._samples) + 0.575 * (bool(pressure) + bool(humidity))) / 1000)

    def _finish(self) -> None:
        """One sample gives 16 bits, and each doubling one more."""
        if climate := self._climate():
            results = list(_SKIPPED)
            for place, (count, samples) in enumerate(zip(self.calibration.counts(climate), self._samples, strict=True)):
                if samples and place == 2:
                    results[place] = count.to_bytes(2)
                elif samples:
                    coarseness = 16 // samples
                    results[place] = (min(round(count / coarseness) * coarseness, 2**20 - 1) << 4).to_bytes(3)
            self._put(_DATA, b"".join(results[: 2 + self._has_humidity]))
        self.conversions += 1
        self._registers[_STATUS] = 0
        self._registers[_CTRL_MEAS] &= ~3
        self.meter.enter("sleep", _ASLEEP_MA)
        waiting, self._next_control = self._next_control, None
        if waiting is not None:
            self._control(waiting)


class BMP280(BME280):
    _CHIP_ID = 0x58
