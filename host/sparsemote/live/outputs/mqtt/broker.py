"""An MQTT broker's address, and one connection to it.

A connection is driven by the one thread that uses it, and is never made again: whoever loses it makes another. So the
client library keeps no backlog of its own.
"""

import os
import ssl
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from sparsemote.errors import InputError

PASSWORD_VARIABLE = "SPARSEMOTE_MQTT_PASSWORD"
_PORTS = {"mqtt": 1883, "mqtts": 8883}
_KEEP_ALIVE_S = 30  # the broker sends the last will after one and a half of these in silence
_LONGEST_STALL_S = 60  # without any acknowledgement
_POLL_S = 0.1

Message = tuple[str, str]  # a topic and its text


class Unreachable(Exception):
    """The text goes after the broker's name."""


class Refused(Unreachable):
    """It will not help to try again until someone has changed a setting."""


@dataclass(frozen=True)
class Broker:
    host: str
    port: int
    tls: ssl.SSLContext | None
    user: str | None
    password: bytes | None = field(repr=False)

    def __str__(self) -> str:
        return f"the broker at {f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"

    @property
    def exposes_password(self) -> bool:
        return bool(self.password) and not self.tls and self.host not in ("localhost", "127.0.0.1", "::1")


def read_broker(url: str, ca: str | Path | None = None) -> Broker:
    """The password comes from the environment. No message repeats the URL, since someone may have put one there."""
    if ":" in url.rpartition("@")[0].split("://", 1)[-1]:
        raise InputError(
            f"the MQTT URL holds a password, which other users of this computer can see: put it in the environment "
            f"variable {PASSWORD_VARIABLE}, and give mqtt://USER@HOST"
        )
    try:
        parts = urlsplit(url)
        host, port = parts.hostname or "", _PORTS[parts.scheme] if parts.port is None else parts.port
        sound = host.encode("idna") and port and parts.scheme in _PORTS and parts.path in ("", "/")
        sound = sound and not (parts.query or parts.fragment) and url.isprintable()
    except (ValueError, KeyError):
        sound = False
    if not sound:
        raise InputError("the MQTT URL must be mqtt://[USER@]HOST[:PORT], or the same with mqtts:// for TLS")
    user, password = unquote(parts.username or "") or None, os.fsencode(os.environ.get(PASSWORD_VARIABLE, "")) or None
    if password and not user:
        raise InputError(f"{PASSWORD_VARIABLE} is set, but the MQTT URL names no user: give {parts.scheme}://USER@HOST")
    if ca and parts.scheme != "mqtts":
        raise InputError("--mqtt-ca is for TLS: begin the MQTT URL with mqtts://")
    try:
        tls = ssl.create_default_context(cafile=ca) if parts.scheme == "mqtts" else None
    except OSError as error:
        raise InputError(f"cannot read {ca} as a CA's certificate in PEM form: {error.strerror}") from None
    return Broker(host, port, tls, user, password)


class Connection:
    """All that it sends is retained, and sent until it is acknowledged. Any method may raise Unreachable."""

    def __init__(self, broker: Broker, name: str, will: Message, topics: list[str]) -> None:
        self.heard: list[MQTTMessage] = []  # on those topics, for the user to take away
        self._verdict: ReasonCode | None = None
        self._unacknowledged = 0
        self._client = client = Client(CallbackAPIVersion.VERSION2, name, reconnect_on_failure=False)
        client.on_connect, client.on_publish = self._on_connect, self._on_publish
        client.on_message = lambda _client, _data, message: self.heard.append(message)
        client.will_set(*will, qos=1, retain=True)
        if broker.user:
            client.username_pw_set(broker.user, broker.password)  # type: ignore[arg-type]  # it takes bytes too
        if broker.tls:
            client.tls_set_context(broker.tls)
        try:
            client.connect(broker.host, broker.port, _KEEP_ALIVE_S)
            self._await(lambda: self._verdict is None)
            client.subscribe([(topic, 0) for topic in topics])
        except ssl.SSLCertVerificationError as error:
            raise Refused(
                f"has a certificate that cannot be trusted ({error.verify_message}). Name its CA with --mqtt-ca, and "
                "call the broker by the name in its certificate"
            ) from None
        except OSError as error:
            raise Unreachable(f"cannot be reached ({error.strerror or error})") from None
        except Unreachable:
            self.close()
            raise

    def send(self, messages: Iterable[Message]) -> None:
        """In order. It returns when the broker has them all."""
        for topic, text in messages:
            self._unacknowledged += 1
            self._client.publish(topic, text, qos=1, retain=True)
        self._await(lambda: self._unacknowledged)

    def poll(self) -> None:
        """Wait a moment for what the broker sends."""
        failed, verdict = self._client.loop(_POLL_S), self._verdict
        if verdict is not None and verdict.is_failure:
            if verdict == "Server unavailable":
                raise Unreachable("says that it is unavailable")
            raise Refused(f"refuses the sink ({verdict}). Check the user in the URL, and {PASSWORD_VARIABLE}")
        if failed and verdict is None:
            raise Unreachable("ends the connection unanswered. Check whether its port is for mqtt:// or mqtts://")
        if failed:
            raise Unreachable("has gone")

    def leave(self) -> None:
        """So that the will is not sent."""
        self._client.disconnect()

    def close(self) -> None:
        if socket := self._client.socket():
            socket.close()
        self._client.on_connect = self._client.on_publish = self._client.on_message = None  # which frees it at once

    def _await(self, outstanding: Callable[[], int]) -> None:
        before, since_s = outstanding(), time.monotonic()
        while now := outstanding():
            if now != before:
                before, since_s = now, time.monotonic()
            elif time.monotonic() - since_s > _LONGEST_STALL_S:
                raise Unreachable("does not answer")
            self.poll()

    def _on_connect(self, _client: Client, _data: Any, _flags: Any, verdict: ReasonCode, _properties: Any) -> None:
        self._verdict = verdict

    def _on_publish(self, *_: Any) -> None:
        self._unacknowledged -= 1
