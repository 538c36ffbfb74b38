"""The boards that firmware is built for. No figure here was measured by us: currents are typical, and heaps assumed.

Others have measured 17 uA on the Heltec board with its radio asleep, and we take 20. An ESP32's 10 uA is a bare
module's. The weakest figure is a wake's 27 mC: it is from glenn20/upy-esp32-experiments, on MicroPython 1.19 and a
board with PSRAM. An ESP32 sleeps on an RC oscillator, which is about 1% off and wanders with the temperature.

`start_ms` is 8 million instructions at 160 MHz and an assumed three cycles each, which allows for a cold flash cache,
and 10 ms of fixed pauses. On an emulated Cortex-M0 a whole wake took 6 million, and 7 million after nine flashes.
"""

from dataclasses import dataclass

from sparsemote.errors import InputError
from sparsemote.hardware import pins
from sparsemote.hardware.sensors import ADC_STEP_V

CRYSTAL_PPM = 100
WANDER = 1.5  # an RC oscillator's worst error over its usual one


@dataclass(frozen=True)
class Uf2:
    family: int
    flash_bytes: int


@dataclass(frozen=True)
class DeepSleep:
    asleep_ma: float
    wake_mc: float  # from the timer to our first import


@dataclass(frozen=True)
class Board:
    name: str
    machine: str  # a pattern for its `os.uname().machine`
    architecture: str  # as mpy-cross names it
    heap_bytes: int
    filesystem_bytes: int
    pinout: pins.Pinout
    awake_ma: float
    asleep_ma: float | None  # in light sleep; None where that stops `ticks_ms`, and so is not used
    sleep_drift_ppm: int = 0  # where light sleep runs on an RC oscillator
    uf2: Uf2 | None = None  # where its boot drive takes a file system
    deep_sleep: DeepSleep | None = None  # where memory can be kept through it
    start_ms: int = 160  # of a wake from deep sleep, for all that the firmware computes

    @property
    def port(self) -> str:
        """Its `sys.platform`."""
        return "rp2" if self.uf2 else "esp32" if "ESP32" in self.machine else "pyboard"

    @property
    def adc_steps(self) -> tuple[int, int]:
        """Its ADC gives readings only between these."""
        low_v, high_v = self.pinout.adc_range_v
        return round(low_v / ADC_STEP_V), round(high_v / ADC_STEP_V)


_RP2040 = Uf2(0xE48BFF56, 2 << 20)
_RP2350 = Uf2(0xE48BFF57, 4 << 20)  # the family "absolute", whose addresses the boot ROM takes as they are
_BARE_ESP32 = DeepSleep(0.01, 27)

BOARDS = {
    board.name: board
    for board in (
        Board("pico", "Pico with RP2040", "armv6m", 226_000, 1408 << 10, pins.PICO, 20, 1.4, uf2=_RP2040),
        Board("pico-w", "Pico W with", "armv6m", 180_000, 848 << 10, pins.PICO_W, 20, 1.4, uf2=_RP2040),
        Board("pico2", "Pico ?2 with", "armv7emsp", 480_000, 3 << 20, pins.PICO2, 20, 3, uf2=_RP2350),
        Board("pico2-w", "Pico ?2 W with", "armv7emsp", 430_000, 2560 << 10, pins.PICO2_W, 20, 3, uf2=_RP2350),
        Board("esp32", "with ESP32$", "xtensawin", 91_000, 2 << 20, pins.ESP32, 40, 1, 10_000, deep_sleep=_BARE_ESP32),
        Board(
            "esp32-c3", "with ESP32-?C3$", "rv32imc", 91_000, 2 << 20, pins.ESP32_C3, 25, 0.5, 10_000,
            deep_sleep=_BARE_ESP32,
        ),
        Board(
            "esp32-s3", "with ESP32-?S3$", "xtensawin", 91_000, 2 << 20, pins.ESP32_S3, 42, 1, 10_000,
            deep_sleep=_BARE_ESP32,
        ),
        Board(
            "heltec-wsl3", "with ESP32-?S3$", "xtensawin", 91_000, 2 << 20, pins.HELTEC_WSL3, 42, 1, 10_000,
            deep_sleep=DeepSleep(0.02, 27),
        ),
        Board(
            "pyboard", "PYBv1", "armv7emsp", 94_000, 95 << 10, pins.PYBOARD, 25, None,
            deep_sleep=DeepSleep(0.006, 36),  # two boots of 16 mC, and a start between them: its watchdog ends a sleep
        ),
    )
}  # fmt: skip


IDEAL = "ideal"  # for the emulator: it draws nothing, and its clock is right
BOARD_KINDS = (*BOARDS, IDEAL)


def board_named(name: str) -> Board:
    if name.lower() not in BOARDS:
        raise InputError(f"the boards are {', '.join(BOARDS)}, not {name!r}")
    return BOARDS[name.lower()]
