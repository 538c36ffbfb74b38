"""The recorder on a live modem."""

import hmac
import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from pathlib import Path

from sparsemote.errors import InputError, NodeError
from sparsemote.live.fleet import load_fleet
from sparsemote.live.gateway import GatewayLine
from sparsemote.live.line import Line, LineError, NoRadio
from sparsemote.live.nm3 import Nm3Line
from sparsemote.live.recorder import Recorder
from sparsemote.live.timekeeper import Now, system_now
from sparsemote.network.secret import network_key
from sparsemote.scenario.schema import Scenario

_RETRY_S = 1
_LONGEST_WAIT_S = 1  # a wait is blind to a suspended computer, and on Windows to Ctrl-C
_AnyLine = Line | GatewayLine | Nm3Line


class PortFeed:
    """It holds the port until `close`."""

    def __init__(
        self, scenario: str | Path, changes: Mapping[str, object] | None, key: str | Path | None, port: str
    ) -> None:
        self.fleet, self._port = load_fleet(scenario, changes, key), port
        if not self.fleet.deployment.network.has_sink:
            raise InputError(
                f"{scenario} has no sink: set network.sink and flash again. The consensus filter takes none."
            )
        self.key = network_key(self.fleet.key_place.key_path, create=False)
        self.network_id = hmac.digest(self.key, b"public name", "sha256").hex()[:10]
        try:
            self._line = _open(port, self.fleet.scenario)
        except NoRadio as error:
            raise NodeError(str(error)) from None
        except LineError as error:
            raise NodeError(f"cannot open {port}, which is absent or in use: {error}") from None

    def now(self) -> Now:
        return system_now()

    def serve(self, recorder: Recorder, tell: Callable[[str], None], done: Callable[[], bool]) -> None:
        """If the port goes away, it waits for it to come back."""
        while True:
            try:
                with closing(self._line):
                    recorder.start()
                    tell(f"Listening on {self._port}. A round every {self.fleet.deployment.period_s:g} s.")
                    _serve(recorder, self._line, done)
                return
            except LineError as error:
                recorder.stop()
                trouble = f"Stopped, since {error}" if isinstance(error, NoRadio) else f"{self._port} has gone"
                tell(f"{trouble}. Waiting for it to come back.")
                self._line = _await(self._port, self.fleet.scenario)

    def close(self) -> None:
        self._line.close()


def _open(port: str, scenario: Scenario) -> _AnyLine:
    modem = scenario.modem
    if modem.needs_gateway:
        return GatewayLine(port, scenario)
    return Nm3Line(port, modem.baud) if modem.control == "supply" else Line(port, modem.baud)


def _await(port: str, scenario: Scenario) -> _AnyLine:
    while True:
        time.sleep(_RETRY_S)
        with suppress(LineError):
            return _open(port, scenario)


def _serve(sink: Recorder, line: _AnyLine, done: Callable[[], bool]) -> None:
    heard = b""
    while not done():
        if sending := sink.exchange(heard, line.strength_dbm):
            line.write(sending)
        heard = line.read(min(sink.idle_ms() / 1000, _LONGEST_WAIT_S))
