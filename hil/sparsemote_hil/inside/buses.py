"""`machine.SoftSPI` and `machine.SoftI2C`, which every port has alike, on any pins."""

from sparsemote_hil.inside.wires import ask


class SoftSPI:
    def __init__(
        self, baudrate: int = 500_000, *, polarity: int = 0, phase: int = 0, sck: object, mosi: object, miso: object
    ) -> None:
        sck.init(sck.OUT, value=polarity)
        mosi.init(mosi.OUT)
        miso.init(miso.IN)
        self._bus = {"sck": sck._id, "mosi": mosi._id, "miso": miso._id, "polarity": polarity, "phase": phase}

    def write(self, data: bytes) -> None:
        ask("spi", self._bus, data)

    def write_readinto(self, data: bytes, buffer: bytearray) -> None:
        if len(data) != len(buffer):
            raise ValueError("buffers must be the same length")
        ask("spi", self._bus, data, None, buffer)

    def readinto(self, buffer: bytearray, write: int = 0) -> None:
        for place in range(len(buffer)):
            buffer[place] = write
        self.write_readinto(buffer, buffer)


class SoftI2C:
    def __init__(self, scl: object, sda: object, *, freq: int = 400_000, timeout: int = 50_000) -> None:
        scl.init(scl.OPEN_DRAIN, value=1)
        sda.init(sda.OPEN_DRAIN, value=1)
        self._bus = {"scl": scl._id, "sda": sda._id}

    def scan(self) -> "list[int]":
        return ask("i2c_scan", self._bus)

    def writeto(self, address: int, data: bytes) -> int:
        return ask("i2c_write", self._bus, address, data)

    def readfrom_into(self, address: int, buffer: bytearray) -> None:
        ask("i2c_read", self._bus, address, len(buffer), buffer)

    def readfrom(self, address: int, count: int) -> bytes:
        return bytes.fromhex(ask("i2c_read", self._bus, address, count))
