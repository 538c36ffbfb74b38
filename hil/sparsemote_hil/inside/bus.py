"""`_onewire`, the ports' time slots, and `onewire`, which a board has frozen in."""

from sparsemote_hil.inside.crc import crc8
from sparsemote_hil.inside.wires import ask


def reset(pin: object) -> bool:
    return ask("reset_bus", pin._id)


def readbit(pin: object) -> int:
    return ask("bus_slots", pin._id, 1, 1)


def readbyte(pin: object) -> int:
    return ask("bus_slots", pin._id, 0xFF, 8)


def writebit(pin: object, bit: int) -> None:
    ask("bus_slots", pin._id, bit, 1)


def writebyte(pin: object, byte: int) -> None:
    ask("bus_slots", pin._id, byte, 8)


class OneWireError(Exception):
    pass


class OneWire:
    SKIP_ROM = 0xCC

    def __init__(self, pin: object) -> None:
        self.pin = pin
        pin.init(pin.OPEN_DRAIN, pin.PULL_UP)

    def reset(self, required: bool = False) -> bool:
        present = reset(self.pin)
        if required and not present:
            raise OneWireError
        return present

    def readbit(self) -> int:
        return readbit(self.pin)

    def readbyte(self) -> int:
        return readbyte(self.pin)

    def writebyte(self, byte: int) -> None:
        writebyte(self.pin, byte)

    def write(self, buffer: bytes) -> None:
        for byte in buffer:
            self.writebyte(byte)

    def readinto(self, buffer: bytearray) -> None:
        for place in range(len(buffer)):
            buffer[place] = self.readbyte()

    def scan(self) -> "list[bytearray]":
        """Every ROM code. Each pass follows one path of bits, and leaves the ones at its forks for later passes."""
        codes, paths = [], [[]]
        while paths and self.reset():
            path, code = paths.pop(), bytearray(8)
            self.writebyte(0xF0)
            for place in range(64):
                all_ones, all_zeros = self.readbit(), self.readbit()
                if all_ones and all_zeros:  # nobody answers
                    return codes
                if place == len(path):
                    if not (all_ones or all_zeros):
                        paths.append(path + [1])  # noqa: RUF005
                    path.append(all_ones)
                writebit(self.pin, path[place])
                code[place // 8] |= path[place] << place % 8
            codes.append(code)
        return codes

    def crc8(self, data: bytes) -> int:
        return crc8(data)
