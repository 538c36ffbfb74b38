"""The output that sends every round to a broker, in order, however long the broker or the sink was away.

No round waits in memory. A thread reads the next from the archive, sends each node's state, and when the broker has
acknowledged them all, notes the round's number in `mqtt.json`. So a round that is cut off is sent again, whole.
"""

import json
import os
from contextlib import closing
from dataclasses import asdict, dataclass, field
from pathlib import Path
from threading import Event as Signal
from threading import Thread

from pydantic import NonNegativeInt, TypeAdapter

from sparsemote.errors import InputError, NodeError
from sparsemote.live.events import Event, Source
from sparsemote.live.outputs.mqtt.broker import Broker, Connection, Refused, Unreachable
from sparsemote.live.outputs.mqtt.messages import HOME_ASSISTANT_STATUS, OFFLINE, ONLINE, Messages, Topics
from sparsemote.live.overview import new_overview

PROGRESS_FILE = "mqtt.json"
_RETRY_S = 2
_RETRY_REFUSED_S = 60
_PATIENCE_S = 15  # at the end, for each round that is owed
_HURRIED_S = 2  # after Ctrl-C, for all of them


@dataclass
class _Progress:
    sent: NonNegativeInt  # the number of the last round that the broker has
    network_id: str  # these three are what Home Assistant has been told of
    nodes: list[str] = field(default_factory=list)
    platforms: dict[str, str] = field(default_factory=dict)  # of each device's components


class MqttOutput:
    """See `Output`."""

    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self._trouble: Unreachable | None = None  # since the last connection that worked
        self._finishing, self._abandoned = Signal(), Signal()
        self._unsaved = False
        self._thread = Thread(target=self._run, daemon=True)

    def open(self, source: Source) -> None:
        """A folder's first start with a broker owes it nothing."""
        self._source, self._path, self._latest = source, source.folder / PROGRESS_FILE, source.overview
        self._topics = Topics(source.network_id)
        self._messages = Messages(source.fleet, self._topics)
        self._progress = _read_progress(self._path, source) or _Progress(source.archive.count, source.network_id)
        self._progress.sent = min(self._progress.sent, source.archive.count)  # the state may be an older copy
        self._save()
        self._overview = new_overview(source.fleet)  # as of the last round that was sent, or is being sent
        if self._broker.exposes_password:
            source.say("The MQTT password crosses the network unencrypted. Use mqtts:// if the broker has TLS.")
        self._thread.start()

    def take(self, event: Event) -> None:
        self._latest = event.overview

    def close(self, hurried: bool) -> None:
        """Raises NodeError if the broker would not have the rounds that were asked for."""
        self._finishing.set()
        try:
            while True:
                sent = self._progress.sent
                self._thread.join(_HURRIED_S if hurried else _PATIENCE_S)
                if hurried or sent == self._progress.sent or not self._thread.is_alive():
                    break
        finally:
            self._abandoned.set()
        if owed := self._owed:
            kept = f"{owed} unsent round{'s are' if owed > 1 else ' is'} kept for the next start with --mqtt"
            if isinstance(self._trouble, Refused) and not hurried:
                raise NodeError(f"{self._broker} {self._trouble}. {kept}")
            self._source.say(f"MQTT: {kept}.")

    @property
    def _owed(self) -> int:
        return self._source.archive.count - self._progress.sent

    def _run(self) -> None:
        topics, will = [HOME_ASSISTANT_STATUS, self._topics.status], (self._topics.status, OFFLINE)
        try:
            self._overview.recall(self._source.archive, self._progress.sent)
            while not self._abandoned.is_set():
                try:
                    with closing(Connection(self._broker, self._topics.name, will, topics)) as connection:
                        self._serve(connection)
                    return
                except Unreachable as trouble:
                    if not self._wait_after(trouble):
                        return
        except InputError as error:  # of the archive
            if not self._abandoned.is_set():
                self._source.say(f"MQTT has stopped: {error}.")

    def _wait_after(self, trouble: Unreachable) -> bool:
        """Return whether to try again."""
        if type(trouble) is not type(self._trouble):
            self._source.say(f"MQTT: {self._broker} {trouble}. Rounds are kept, and sent when that is mended.")
        self._trouble = type(trouble)(str(trouble))  # without its traceback, which holds the connection
        if isinstance(trouble, Refused):
            return not self._finishing.wait(_RETRY_REFUSED_S)
        if self._finishing.is_set() and not self._owed:
            return False
        (self._abandoned if self._finishing.is_set() else self._finishing).wait(_RETRY_S)
        return True

    def _serve(self, connection: Connection) -> None:
        self._announce(connection)
        remembered = any(message.topic == self._topics.status for message in connection.heard)
        if not remembered and not self._owed and self._overview.time:  # the broker has lost what it retained
            self._send_states(connection)
        connection.send([(self._topics.status, ONLINE)])
        self._source.say(f"MQTT: connected to {self._broker}. States go to sparsemote/{self._topics.network_id}/.")
        self._trouble, alarms, looked_at = None, dict[str, str](), None
        while not self._abandoned.is_set():
            finishing = self._finishing.is_set()  # taken first, so that no round slips in between
            heard, connection.heard = connection.heard, []
            if any(
                each.topic == HOME_ASSISTANT_STATUS and each.payload == ONLINE.encode() and not each.retain
                for each in heard
            ):
                self._announce(connection)
            if looked_at is not self._latest:
                looked_at = self._latest
                standing = dict(self._messages.alarms(looked_at))
                connection.send(message for message in standing.items() if message not in alarms.items())
                alarms = standing
            if self._owed:
                self._send_round(connection)
            elif finishing:
                break
            else:
                connection.poll()
        connection.send([(self._topics.status, OFFLINE)])
        connection.leave()

    def _announce(self, connection: Connection) -> None:
        """What was announced before and is no longer so is removed first. Nothing is announced before it is noted."""
        progress, ids, messages = self._progress, self._source.fleet.ids, self._messages
        before = Topics(progress.network_id)
        staying = [node for node in progress.nodes if node in ids and before == self._topics]
        connection.send(message for node in progress.nodes if node not in staying for message in before.removal(node))
        if dropped := {key: platform for key, platform in progress.platforms.items() if key not in messages.platforms}:
            connection.send(messages.discovery(node, dropped) for node in staying)
        progress.network_id, progress.nodes, progress.platforms = self._topics.network_id, ids, messages.platforms
        self._save()
        connection.send(map(messages.discovery, ids))

    def _send_round(self, connection: Connection) -> None:
        sent = self._progress.sent
        for round_ in self._source.archive.rounds(self._overview.number, sent + 1):  # none, if it was cut off
            self._overview.add(round_)
        self._send_states(connection)
        self._progress.sent = sent + 1
        self._save()

    def _send_states(self, connection: Connection) -> None:
        connection.send(self._messages.state(self._overview, node) for node in self._source.fleet.ids)

    def _save(self) -> None:
        if self._abandoned.is_set():  # the folder may be another sink's by now
            return
        draft = self._path.with_suffix(".new")
        try:
            with draft.open("w", encoding="ascii") as file:
                json.dump(asdict(self._progress), file)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self._path)
            self._unsaved = False
        except OSError as error:
            if not self._unsaved:
                self._source.say(f"Cannot write {self._path} ({error.strerror}). A restart may send rounds again.")
            self._unsaved = True


def _read_progress(path: Path, source: Source) -> _Progress | None:
    try:
        return TypeAdapter(_Progress).validate_json(path.read_bytes())
    except FileNotFoundError:
        return None
    except (OSError, ValueError):
        source.say(f"Cannot read {path}, which tells what the broker has. Every round is sent again.")
        return _Progress(0, source.network_id)
