"""A board's pins, each handed out once, and only for what it can do."""

from collections.abc import Collection
from dataclasses import asdict

from sparsemote.errors import InputError
from sparsemote.hardware.boards import Board
from sparsemote.hardware.pins import Pin
from sparsemote.scenario.schema import Scenario

_SPI_INPUTS = ("miso_pin", "busy_pin", "dio1_pin")


class PinLedger:
    def __init__(self, scenario: Scenario, board: Board) -> None:
        self._board = board
        self._written = scenario.board.model_dump(exclude_none=True)
        self._users: dict[Pin, str] = {}
        self.given = asdict(board.pinout.defaults) | self._written

    def take_uart(self) -> dict[str, Pin | None]:
        """Return the pins that its constructor must be told."""
        board, uart = self._board, self.given["uart"]
        if uart not in board.pinout.uarts:
            raise InputError(
                f"board.uart is {uart}, but on the {board.name} a modem can have UART {listed(board.pinout.uarts)}"
            )
        legal = dict(zip(("tx", "rx"), board.pinout.uarts[uart], strict=True))
        if board.pinout.defaults.tx_pin is not None:
            return {end: self.take(f"{end}_pin", pins, f"UART {uart}'s {end.upper()}") for end, pins in legal.items()}
        if self._written.keys() & {"tx_pin", "rx_pin"}:
            raise InputError(f"on a {board.name}, board.uart fixes the pins: remove board.tx_pin and board.rx_pin")
        self._users = {pin: "board.uart" for pins in legal.values() for pin in pins}
        return {}

    def take_spi(self, used: bool) -> list[Pin | None]:
        """An SX1262's, in the order of `SpiPins`. One that is on the board has pins even if it is not `used`."""
        board, pinout, usual = self._board, self._board.pinout, asdict(self._board.pinout.spi)
        given = {key: self._written.get(key, pin) for key, pin in usual.items()} if used else usual
        if pinout.has_sx1262:
            if moved := [key for key in usual if given[key] != usual[key]]:
                raise InputError(f"the {board.name}'s SX1262 is wired on the board: remove board.{moved[0]}")
            return list(usual.values())
        if given["busy_pin"] is False:
            raise InputError("board.busy_pin is false, but an SX1262 cannot be driven without its BUSY pin")
        ends = {
            key: (pinout.inputs, "an input") if key in _SPI_INPUTS else (pinout.outputs, "an output") for key in usual
        }
        return [self.take(key, *ends[key], pin) for key, pin in given.items()]

    def take(self, key: str, legal: Collection[Pin], use: str, given: Pin | None = None) -> Pin | None:
        """The pin of a key of [board], by the name that every MicroPython knows, or None if it is not connected."""
        given = self.given[key] if given is None else given
        if given is None or given is False:
            return None
        return self.claim(f"board.{key}", given, legal, use, by_default=key not in self._written)

    def claim(self, key: str, given: Pin, legal: Collection[Pin], use: str, by_default: bool) -> Pin:
        """The same for a key of any table, which is named in full."""
        board, pin = self._board, self.known_as(given)
        if pin not in legal:
            raise InputError(
                f"{key} is {given!r}{' by default' if by_default else ''}, but on the {board.name} "
                f"{use} needs pin {listed(legal)}"
            )
        if pin in self._users:
            free = [other for other in legal if other not in self._users]
            raise InputError(
                f"pin {pin} of the {board.name} is used twice, by {self._users[pin]} and {key}: "
                f"change one of them. For {key}, {f'pin {listed(free)}' if free else 'no other pin'} will do"
            )
        self._users[pin] = key
        return pin

    def known_as(self, given: Pin) -> Pin:
        return self._board.pinout.aliases.get(str(given), given)


def listed(values: Collection[object]) -> str:
    *others, last = map(str, values)
    return f"{', '.join(others)} or {last}" if others else last
