"""`sink`: choose what feeds the recorder, and give it its outputs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from sparsemote.errors import InputError
from sparsemote.fixed.kernels import compile_kernels
from sparsemote.live.events import Dispatcher, Output, Source
from sparsemote.live.fleet import Fleet
from sparsemote.live.outputs.mqtt.broker import read_broker
from sparsemote.live.outputs.mqtt.output import MqttOutput
from sparsemote.live.outputs.page.output import Page
from sparsemote.live.overview import Overview, Watcher
from sparsemote.live.port import PortFeed
from sparsemote.live.recorder import Recorder
from sparsemote.live.timekeeper import Now
from sparsemote.report.folders import RESULTS
from sparsemote.scenario.loading import scenario_name
from sparsemote.threads import one_thread


class Feed(Protocol):
    """Where the recorder's bytes and its time come from."""

    fleet: Fleet
    key: bytes
    network_id: str

    def now(self) -> Now: ...

    def serve(self, recorder: Recorder, tell: Callable[[str], None], done: Callable[[], bool]) -> None: ...

    def close(self) -> None: ...


@one_thread()
def live_sink(
    scenario: str | Path,
    port: str | None = None,
    out: str | Path | None = None,
    *,
    emulate: bool = False,
    stand_ins: bool = False,
    rounds: int | None = None,
    mqtt: str | None = None,
    mqtt_ca: str | Path | None = None,
    key: str | Path | None = None,
    changes: Mapping[str, object] | None = None,
    watch: Watcher = lambda overview, news: None,
    page: str | int | None = None,
    outputs: Sequence[Output] = (),
) -> Overview:
    """Run until Ctrl-C or for `rounds`. `out` is begun, or gone on with.

    `port` is a device or any pyserial URL. With `emulate` in its place the nodes are emulated, and a round comes
    every few seconds, or with `rounds` as fast as it can. `page` is the `[HOST:]PORT` of a live page.
    `stand_ins` says that the port leads to stand-in boards, which the outputs then call emulated.

    `mqtt` is a broker's URL, whose password is taken from the environment. `mqtt_ca` is the file of its CA.

    `watch` is called after each round and with each piece of news, and the radio waits for it. Each of the `outputs`
    is told the same on a thread of its own.
    """
    if emulate == (port is not None):
        raise InputError("give either --port PORT, for a modem or gateway, or --emulate, to try it with no hardware")
    if rounds is not None and rounds < 1:
        raise InputError(f"rounds must be at least 1, not {rounds}")
    if emulate and key:
        raise InputError("emulated nodes take no key: leave --key out")
    if page is not None:
        outputs = [*outputs, Page(page)]
    if mqtt is not None:
        outputs = [*outputs, MqttOutput(read_broker(mqtt, mqtt_ca))]
    elif mqtt_ca:
        raise InputError("--mqtt-ca needs --mqtt, with the broker's URL")
    folder, dispatcher = Path(out or usual_folder(scenario, emulate)), Dispatcher(watch)
    with ExitStack() as held:
        feed: Feed
        if port is None:
            from sparsemote.service.emulated import EmulatedFeed

            feed = EmulatedFeed(scenario, changes or {}, folder, rounds)
        else:
            feed = PortFeed(scenario, changes, key, port)
            feed.fleet = replace(feed.fleet, stand_ins=stand_ins)
        held.enter_context(closing(feed))
        compile_kernels()
        recorder = held.enter_context(closing(Recorder(feed.fleet, feed.key, folder, feed.now, dispatcher.post)))
        overview = recorder.overview
        source = Source(feed.fleet, folder, feed.network_id, recorder.archive, overview.snapshot(), dispatcher.say)

        def done() -> bool:
            return rounds is not None and overview.rounds >= rounds

        with _dispatching(dispatcher, outputs, source, done):
            with suppress(KeyboardInterrupt):
                feed.serve(recorder, dispatcher.tell, done)
            with suppress(KeyboardInterrupt):
                recorder.stop()
    return overview


def usual_folder(scenario: str | Path, emulate: bool) -> Path:
    return Path(RESULTS, f"{scenario_name(scenario)}-emulated" if emulate else f"{Path(scenario).stem}-sink")


@contextmanager
def _dispatching(
    dispatcher: Dispatcher, outputs: Sequence[Output], source: Source, done: Callable[[], bool]
) -> Iterator[None]:
    try:
        dispatcher.open(outputs, source)
        yield
    finally:
        with suppress(KeyboardInterrupt):
            dispatcher.close(hurried=not done())
