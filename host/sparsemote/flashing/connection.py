"""A board's prompt, on mpremote's transport. Whatever goes wrong is one BoardError, and the port is released."""

import ast
import errno
import io
import json
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from typing import Any

import serial
from mpremote.transport import TransportError, TransportExecError
from mpremote.transport_serial import SerialTransport
from serial.tools import list_ports

from sparsemote.errors import BoardError, InputError
from sparsemote.flashing.bundle import LINES, UNFOLD, additions, bundled_names, with_sources
from sparsemote.flashing.flatten import FOLDER, PACKAGE

PATIENCE_S = 20.0  # for a board to answer; a sleeping node may miss many Ctrl-Cs, and then has to reset
_KNOCK_S = 0.25
_KNOCKS_BEFORE_RESET, _KNOCKS_BETWEEN_RESETS = 4, 32
_RESET_S = 0.1
_BUTTON = "its reset button (RST or EN)"
_ASLEEP = f"A node that was asleep when it was plugged in appears when you press {_BUTTON}"
_RAW_PROMPT = b"raw REPL; CTRL-B to exit\r\n>"
_PYBOARD_VENDOR = 0xF055
# Vendor and products: MicroPython on RP2 and on STM32, and Espressif's own USB. A USB-to-UART bridge, as on a classic
# ESP32, might as well lead to the sink's modem, which would put our Ctrl-C on the air.
_USB_IDS = {0x2E8A: {0x0005}, _PYBOARD_VENDOR: range(0x9800, 0x980B), 0x303A: {0x1001, 0x4001}}


class ProgramError(BoardError):
    """Code on the board raised an exception."""

    def __init__(self, what: str, printed: str) -> None:
        super().__init__(f"{what} failed:\n{printed}")
        self.printed = printed


def usb_ports() -> list[str]:
    ports = sorted(port.device for port in list_ports.comports() if port.pid in _USB_IDS.get(port.vid or 0, ()))
    if not ports:
        raise BoardError(
            "no board was found on USB. Plug one in that runs MicroPython (mpflash installs it), or name its port "
            f"with --port, as a board behind a USB-to-UART bridge needs. {_ASLEEP}"
        )
    return ports


@contextmanager
def connect(port: str) -> Iterator["Connection"]:
    """Stop what the board is running, and afterwards start its main.py again."""
    connection = Connection(port)
    try:
        connection.restart()
        yield connection
    finally:
        connection.release()


class Connection:
    def __init__(self, port: str) -> None:
        self.port = port
        self._usb = _usb_names().get(port)
        self._transport = _open(port)
        self.answers = False
        self._lines: dict[str, int] = {}  # of the bundle that was last entered

    def run(self, code: str) -> str:
        """Return what it printed."""
        with self.talking():
            return str(self._transport.exec(code).decode(errors="replace"))

    def value(self, expression: str) -> Any:
        printed = self.run(f"print(repr({expression}))")
        try:
            return ast.literal_eval(printed.strip())
        except (SyntaxError, ValueError):
            raise BoardError(f"something else on the board on {self.port} is printing: {printed[:80]!r}") from None

    def start(self, code: str) -> serial.Serial:
        """Leave the code running, and hand over its standard streams. Use them within `talking`."""
        with self.talking():
            self._transport.exec_raw_no_follow(code)
        line: serial.Serial = self._transport.serial
        return line

    def restart(self) -> None:
        """Get to a fresh interpreter at its raw prompt, following the board through a reset if it takes one."""
        deadline_s, self.answers = time.monotonic() + PATIENCE_S, False
        knocks = 0
        while not self.answers and time.monotonic() < deadline_s:
            knocks += 1
            if knocks % _KNOCKS_BETWEEN_RESETS == _KNOCKS_BEFORE_RESET:
                self._pull_reset_line()
            try:
                self.answers = self._knock()
            except OSError:
                self._reopen(deadline_s)
        if not self.answers:
            raise BoardError(
                f"nothing on {self.port} answers as MicroPython does. If it is a board, it may be asleep: press "
                f"{_BUTTON} while this command waits. Or install MicroPython with mpflash"
            )
        with self.talking(), redirect_stdout(io.StringIO()):  # mpremote prints what it read when it fails
            self._transport.enter_raw_repl(timeout_overall=PATIENCE_S)

    def enter(self, folder: str, *modules: str) -> None:
        """Restart, and load the bundle in this folder. The functions and classes of the `modules`, such as
        "board.shim", can then be used at the prompt.

        What the bundle lacks of them is sent as source, so what only a test needs takes no room in a slot.
        """
        self.restart()
        self._lines = json.loads(self.value(f"open({f'{folder}/{LINES}'!r}).read()"))
        self.run(f"import sys\nsys.path.insert(0, {folder!r})\nimport {PACKAGE}\n{PACKAGE}.{UNFOLD}()")
        wanted = [f"{PACKAGE}.{module}" for module in modules]
        for file, source in additions(wanted, self.value(f"dir({PACKAGE})")):
            self.run(f"exec(compile({source!r}, {file!r}, 'exec'), {PACKAGE}.__dict__)")
        for module in wanted:
            self.run("\n".join(f"{name} = {PACKAGE}.{shared}" for name, shared in bundled_names(module).items()))

    def failure(self, what: str, printed: str) -> ProgramError:
        return ProgramError(f"{what} on {self.port}", with_sources(printed.strip(), self._lines))

    def reset(self) -> None:
        """A hard reset, and back to the prompt."""
        self._run_across_unplugging("import machine\nmachine.reset()")

    def hide_drive(self) -> None:
        """Call it before writing files, so that the board is the only writer of its file system."""
        if self.value("__import__('sys').platform == 'pyboard' and 'MSC' in str(__import__('pyb').usb_mode())"):
            self._run_across_unplugging((FOLDER / "board" / "pyboard.py").read_text("utf-8") + "hide_drive()")

    def _run_across_unplugging(self, code: str) -> None:
        self.restart()
        line = self.start(f"import sys\nsys.stdin.read(1)\n{code}")  # not before `start` has its reply
        with suppress(OSError):  # USB goes away; behind a bridge, the board prints as it boots
            line.write(b" ")
            line.read(1)
        self.restart()

    def release(self) -> None:
        with suppress(OSError):
            if self.answers and any(self._knock() for _ in range(int(PATIENCE_S / _KNOCK_S))):
                self._transport.exit_raw_repl()
                self._transport.serial.write(b"\4")
                self._transport.read_until(1, b"soft reboot\r\n", timeout_overall=PATIENCE_S)
        self._transport.serial.close()

    @contextmanager
    def talking(self) -> Iterator[None]:
        try:
            yield
        except TransportExecError as error:
            raise self.failure("the board", error.error_output) from None
        except (TransportError, struct.error, TimeoutError):
            self.answers = False
            raise BoardError(f"the board on {self.port} stopped answering: reset it and try again") from None
        except OSError:
            self.answers = False
            raise BoardError(f"the board on {self.port} was unplugged, or reset itself") from None

    def _knock(self) -> bool:
        line = self._transport.serial
        line.timeout = _KNOCK_S
        line.write(b"\r\3")
        time.sleep(0.005)  # a board empties its input as it takes the interrupt
        line.write(b"\r\1")
        heard = line.read_until(_RAW_PROMPT)
        line.timeout = PATIENCE_S
        return bool(heard.endswith(_RAW_PROMPT))

    def _pull_reset_line(self) -> None:
        """Behind a USB-to-UART bridge, RTS without DTR resets an ESP32, even in deep sleep.

        A board with USB of its own is awake if it has a port, and an ESP32-S3 would go to its boot loader.
        """
        if self._usb and self._usb[0] in _USB_IDS:
            return
        line = self._transport.serial
        before = line.rts, line.dtr
        with suppress(OSError):  # a port without those lines
            line.rts, line.dtr = True, False
            time.sleep(_RESET_S)
            line.rts, line.dtr = before

    def _reopen(self, deadline_s: float) -> None:
        """A port that comes back may have another number."""
        self._transport.serial.close()
        while time.monotonic() < deadline_s:
            time.sleep(0.02)
            ports = [port for port, name in _usb_names().items() if name == self._usb] if self._usb else [self.port]
            for port in ports:
                with suppress(BoardError):
                    self._transport, self.port = _open(port), port
                    return
        raise BoardError(f"the board on {self.port} was unplugged, or did not come back after a reset")


def _usb_names() -> dict[str, tuple[object, ...]]:
    """For each USB port, what stays the same across a reset. A pyboard's location changes when its drive goes."""
    return {
        port.device: (port.vid, port.serial_number, None if port.vid == _PYBOARD_VENDOR else port.location)
        for port in list_ports.comports()
        if port.vid
    }


def _open(port: str) -> Any:
    try:
        transport = SerialTransport(port, timeout=PATIENCE_S)
    except ValueError as error:
        raise InputError(f"{port} is not a port: {error}") from None
    except TransportError:
        raise BoardError(_why_closed(port)) from None
    transport.is_pty = True  # so it waits in `read`; otherwise it sleeps 10 ms whenever no byte has come yet
    return transport


def _why_closed(port: str) -> str:
    """mpremote does not say."""
    try:
        serial.serial_for_url(port, exclusive=True).close()
    except OSError as error:
        if error.errno == errno.ENOENT:
            return f"there is no board on {port}: `sparsemote boards` lists those that are plugged in. {_ASLEEP}"
        if error.errno not in (errno.EAGAIN, errno.EBUSY):
            return f"cannot open {port}: {error.strerror or error}"
    return f"{port} is busy: close the program that has it open, such as Thonny, mpremote or a sink"
