"""A voltage on an ADC pin. A step is 3.3 V / 65535 on every board."""

from machine import ADC, Pin

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Analog:
    """See `Sensor`. At or beyond either of the `limits`, in steps, the converter does not tell the true value."""

    def __init__(self, pin: "int | str", limits: "list[int]", settle_ms: int = 0) -> None:
        self._adc: Any = ADC(Pin(pin))
        self._limits, self._settle_ms = limits, settle_ms
        self._calibrated = hasattr(self._adc, "read_uv")  # an ESP32, whose raw counts differ from chip to chip
        if self._calibrated:
            self._adc.atten(self._adc.ATTN_11DB)

    def start(self) -> int:
        return self._settle_ms

    def read(self, channel: int) -> "int | None":
        adc = self._adc
        steps: int = (adc.read_uv() // 1000 * 65535 + 1650) // 3300 if self._calibrated else adc.read_u16()
        return steps if self._limits[0] < steps < self._limits[1] else None
