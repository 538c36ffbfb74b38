"""Bosch's BME280, in forced mode. Its channels are 0.01 degrees Celsius, 0.01% of relative humidity, and pascals.

A BMP280, which is often sold as one, is read alike but has no humidity.

The part gives raw counts, and the coefficients of its own calibration. The arithmetic here is the data sheet's in
floating point, rearranged so that nothing leaves +-2**30 whatever bytes come: a board would put such a number on the
heap. Bosch's own integer formulas need 32 bits and more. Names such as P4 are the data sheet's dig_P4.
"""

from sparsemote_node.sensor.i2c import Device
from sparsemote_node.viper import const

BME280_ID = const(0x60)
BMP280_ID = const(0x58)
_ID, _CONTROLS, _COUNTS, _COEFFICIENTS, _HUMIDITY_COEFFICIENTS = b"\xd0", b"\xf2", b"\xf7", b"\x88", b"\xe1"
# Pairs of a register and its value. The humidity's setting takes effect only with the write after it.
_SLEEP_UNFILTERED, _HUMIDITY_ONCE, _MEASURE_ONCE = b"\xf4\x00\xf5\x00", b"\xf2\x01", b"\xf4\x25"
_MEASURED = const(0x24)  # it is asleep again, and has not been reset
_BUSY = const(0x09)  # measuring, or loading its coefficients
_MEASURING_MS = const(11)  # it takes at most 9.3
_FINE = const(5120)  # to a degree


class BME280:
    """See `Sensor`. The coefficients are read every time, since the part may have been replaced."""

    def __init__(self, pins: "list[int | str]", address: int) -> None:
        self.device = Device(pins, address)
        self.chip_id = bytearray(1)
        self._controls, self._counts = bytearray(3), bytearray(8)
        self._coefficients, self._humidity_coefficients = bytearray(26), bytearray(7)
        self._unread = self._fetched = False

    def start(self) -> int:
        device = self.device
        self._fetched = False
        self._unread = (
            self._is_there()
            and device.write(_SLEEP_UNFILTERED)
            and (self.chip_id[0] == BMP280_ID or device.write(_HUMIDITY_ONCE))
            and device.write(_MEASURE_ONCE)
        )
        return _MEASURING_MS if self._unread else 0

    def read(self, channel: int) -> "int | None":
        if self._unread:
            self._unread, self._fetched = False, self._fetch()
        if not self._fetched:
            return None
        counts, coefficients = self._counts, self._coefficients
        fine = fine_temperature(_count(counts, 3), coefficients)
        if not -40 * _FINE <= fine <= 85 * _FINE:  # beyond its range, and the other two depend on it
            return None
        if channel == 0:
            return fine * 5 + 128 >> 8
        if channel == 2:
            return pascals(_count(counts, 0), fine, coefficients)
        if self.chip_id[0] == BMP280_ID:
            return None
        return humidity(counts[6] << 8 | counts[7], fine, coefficients[25], self._humidity_coefficients)

    def _fetch(self) -> bool:
        """It has no CRC. So it must show that this conversion is done, and must still be there at the end."""
        controls, is_bmp = self._controls, self.chip_id[0] == BMP280_ID
        return (
            self._load(_CONTROLS, controls)
            and (is_bmp or controls[0] & 7 == 1)
            and not controls[1] & _BUSY
            and controls[2] == _MEASURED
            and self._load(_COUNTS, self._counts)
            and self._load(_COEFFICIENTS, self._coefficients)
            and (is_bmp or self._load(_HUMIDITY_COEFFICIENTS, self._humidity_coefficients))
            and self._is_there()
        )

    def _is_there(self) -> bool:
        self.chip_id[0] = 0
        return self._load(_ID, self.chip_id) and self.chip_id[0] in (BME280_ID, BMP280_ID)

    def _load(self, register: bytes, buffer: bytearray) -> bool:
        return self.device.write(register) and self.device.read(buffer)


def fine_temperature(count: int, coefficients: bytearray) -> int:
    """The data sheet's t_fine. The count has 20 bits."""
    offset = count - (_unsigned(coefficients, 0) << 4)
    square_term = _times(_times(offset, _signed(coefficients, 4)), offset >> 5) >> 1
    return _times(offset, _signed(coefficients, 2)) + square_term


def pascals(count: int, fine: int, coefficients: bytearray) -> "int | None":
    """The count has 20 bits, and `fine` is within the part's range."""
    warmth = fine - 25 * _FINE  # under 2**19
    square = _times(warmth, warmth >> 3)  # over 2**17
    zero = _times(square, _signed(coefficients, 16)) + _times(warmth, _signed(coefficients, 14))  # by P6 and P5
    rest = (1 << 20) - count - zero - (_signed(coefficients, 12) << 4)  # P4
    drift = (_times(square, _signed(coefficients, 10)) >> 3) + _times(warmth, _signed(coefficients, 8))  # P3 and P2
    p1 = _unsigned(coefficients, 6)
    divisor = (p1 << 7) + _times(drift, p1)  # under 2**24
    if not 0 < rest < divisor >> 2:
        return None
    linear = 0  # in 16ths of a pascal, under 2**22: rest * 12,800,000 / divisor, by long division
    for factor in b"\x32\x32\x14\x10\x10":
        rest *= factor
        linear = linear * factor + rest // divisor
        rest %= divisor
    bend = _times(_times(linear, _signed(coefficients, 22)), linear >> 6) + _times(linear, _signed(coefficients, 20))
    result = linear + (bend >> 5) + _signed(coefficients, 18) + 8 >> 4  # P9 and P8 are in the bend, and this is P7
    return result if 30_000 <= result <= 110_000 else None


def humidity(count: int, fine: int, h1: int, coefficients: bytearray) -> "int | None":
    """The count has 16 bits, `fine` is within the part's range, and the coefficients begin with H2."""
    warmth = fine - 15 * _FINE  # under 2**19
    h4 = _signed_byte(coefficients[3]) << 4 | coefficients[4] & 15
    h5 = _signed_byte(coefficients[5]) << 4 | coefficients[4] >> 4
    above_zero = (count << 4) - (h4 << 10) - _times(warmth << 4, h5)  # in 16ths of a count, under 2**22
    percent = _times(above_zero << 6, _signed(coefficients, 0))  # in 4096ths, from here on
    if abs(percent) >= 1 << 22:
        return None
    by_h3, by_h6 = coefficients[2] * warmth >> 11, _signed_byte(coefficients[6]) * warmth >> 10  # both under 2**16
    percent += _times(percent, by_h3) >> 1
    gain = _times(percent, by_h6) >> 2
    percent = min(max(percent + gain + (_times(gain, by_h3) >> 1), 0), 256 << 12)
    percent -= _times(percent * h1, percent >> 5) >> 12
    return min(percent * 100 + 2048 >> 12, 10_000)


def _times(large: int, small: int) -> int:
    """Their product over 2**14, rounded down. `small` is under 2**16, and the product no more than 2**43."""
    return (large >> 14) * small + ((large & 0x3FFF) * small >> 14)


def _count(data: bytearray, at: int) -> int:
    return data[at] << 12 | data[at + 1] << 4 | data[at + 2] >> 4


def _unsigned(data: bytearray, at: int) -> int:
    return data[at] | data[at + 1] << 8


def _signed(data: bytearray, at: int) -> int:
    return data[at] | _signed_byte(data[at + 1]) << 8


def _signed_byte(byte: int) -> int:
    return (byte ^ 0x80) - 0x80
