"""A real broker on the loopback address, and a client that keeps what it hears."""

import getpass
import json
import os
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

HOME = Path(sys.prefix, "mosquitto")  # where tools/dev.py installs it
USER, PASSWORD = "vine yard", "s3cr€t-w0rd"
_PATIENCE_S = 120  # only a test that fails waits for so long


class Mosquitto:
    """Anyone may use `port`. `tls_port` takes only USER, and its certificate `ca` is for 127.0.0.1."""

    def __init__(self, folder):
        if not (HOME / "sbin" / "mosquitto").exists():
            (pytest.fail if os.environ.get("CI") else pytest.skip)("no mosquitto: run python3 tools/dev.py setup")
        folder.mkdir()
        self._folder, self._process, self.ca = folder, None, folder / "cert.pem"
        with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
            self.port, self.tls_port = first.getsockname()[1], second.getsockname()[1]
        self.url, self.tls_url = f"mqtt://127.0.0.1:{self.port}", f"mqtts://vine%20yard@127.0.0.1:{self.tls_port}"
        self._run("mosquitto_passwd", "-c", "-b", "passwords", USER, PASSWORD)
        certificate = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem"
        self._run("openssl", *certificate.split(), "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1")
        lines = [
            "per_listener_settings true", f"user {getpass.getuser()}", "persistence true", "max_queued_messages 0",
            "set_tcp_nodelay true", "log_dest stderr", "connection_messages false",
            f"listener {self.port} 127.0.0.1", "allow_anonymous true",
            f"listener {self.tls_port} 127.0.0.1", "password_file passwords", "certfile cert.pem", "keyfile key.pem",
        ]  # fmt: skip
        (folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")

    def start(self):
        command = [HOME / "sbin" / "mosquitto", "-c", "mosquitto.conf"]
        self._process = subprocess.Popen(command, cwd=self._folder, stderr=subprocess.PIPE, text=True)
        said = []
        while not (said and said[-1].endswith("running\n")):
            said.append(self._process.stderr.readline())
            assert said[-1], "".join(said)

    def stop(self, forgetting=False):
        if self._process:
            self._process.terminate()
            self._process.communicate()
            self._process = None
        if forgetting:
            (self._folder / "mosquitto.db").unlink()

    def _run(self, program, *arguments):
        subprocess.run([HOME / "bin" / program, *arguments], cwd=self._folder, check=True, capture_output=True)


class Listener:
    """It hears every topic. A broker that remembers keeps its messages while it is away."""

    def __init__(self, broker, name):
        self.messages, self._changed, self._subscribed = [], threading.Condition(), False
        self._client = Client(CallbackAPIVersion.VERSION2, name, clean_session=False)
        self._client.reconnect_delay_set(0.05, 0.05)
        self._client.on_connect = lambda client, *_: client.subscribe("#", 1)
        self._client.on_subscribe, self._client.on_message = self._on_subscribe, self._on_message
        self._client.connect("127.0.0.1", broker.port)
        self._client.loop_start()
        self.until(lambda: self._subscribed)

    def close(self):
        self._client.disconnect()
        self._client.loop_stop()
        del self._client

    def say(self, topic, text):
        self._client.publish(topic, text, qos=1)

    def until(self, condition):
        with self._changed:
            assert self._changed.wait_for(condition, _PATIENCE_S)

    def catch_up(self):
        """Until it has heard all that the broker has taken."""
        mark = str(len(self.texts("mark")))
        self.say("mark", mark)
        self.until(lambda: mark in self.texts("mark"))

    def texts(self, ending):
        return [message.payload.decode() for message in self.messages if message.topic.endswith(ending)]

    def states(self):
        """As they were sent, without the broker's retained copies."""
        sent = [each for each in self.messages if each.topic.endswith("/state") and each.payload and not each.retain]
        return [json.loads(message.payload) for message in sent]

    def latest(self):
        self.catch_up()
        texts = {message.topic: message.payload.decode() for message in self.messages if message.topic != "mark"}
        return {topic: text for topic, text in texts.items() if text}

    def _on_subscribe(self, *_):
        with self._changed:
            self._subscribed = True
            self._changed.notify_all()

    def _on_message(self, _client, _data, message):
        with self._changed:
            self.messages.append(message)
            self._changed.notify_all()
