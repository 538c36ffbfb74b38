"""Sensirion's SHT3x and SHT4x. Channel 0 is in 0.01 degrees Celsius, and channel 1 in 0.01% of relative humidity."""

from sparsemote_node.sensor.i2c import Device
from sparsemote_node.viper import const

# With the best repeatability, and without holding the clock. They take at most 15.5 and 8.3 ms.
_MEASURE_3X, _MEASURE_4X = b"\x24\x00", b"\xfd"
_MEASURING_3X_MS = const(17)
_MEASURING_4X_MS = const(10)


class SHT:
    """See `Sensor`."""

    def __init__(self, pins: "list[int | str]", address: int, is_4x: bool) -> None:
        self.device, self._is_4x = Device(pins, address), is_4x
        self._result = bytearray(6)  # a word and its CRC for each channel
        self._unread = self._fetched = False

    def start(self) -> int:
        self._fetched = False
        self._unread = self.device.write(_MEASURE_4X if self._is_4x else _MEASURE_3X)
        if not self._unread:
            return 0
        return _MEASURING_4X_MS if self._is_4x else _MEASURING_3X_MS

    def read(self, channel: int) -> "int | None":
        result, at, crc = self._result, 3 * channel, 0xFF
        if self._unread:  # the part gives a result only once
            self._unread, self._fetched = False, self.device.read(result)
        for i in range(at, at + 3):  # with its own CRC after it, a word leaves no remainder
            crc ^= result[i]
            for _ in range(8):
                crc = crc << 1 ^ (0x131 if crc & 0x80 else 0)
        if crc or not self._fetched:
            return None
        word = result[at] << 8 | result[at + 1]
        if channel == 0:
            return _share(word, 17_500) - 4500
        return min(max(_share(word, 12_500) - 600, 0), 10_000) if self._is_4x else _share(word, 10_000)


def _share(word: int, span: int) -> int:
    """The nearest to span * word / 65535. Both are divided by 5, so that the product is a small int."""
    return (span // 5 * word + 6553) // 13107
