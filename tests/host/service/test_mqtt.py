"""`sink --mqtt`, against a real mosquitto."""

import gc
import json
import os
import re
import socket
import subprocess
import sys
from contextlib import ExitStack, closing, suppress

import jinja2
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparsemote import InputError, NodeError, live_sink
from sparsemote.live.outputs.mqtt import output
from sparsemote.live.outputs.mqtt.broker import PASSWORD_VARIABLE, read_broker
from sparsemote.live.outputs.mqtt.messages import slug
from sparsemote.live.port import PortFeed
from sparsemote.network.secret import network_key
from tests.support.live_field import read_back
from tests.support.mosquitto import PASSWORD, Listener, Mosquitto

# paho leaves the socket of a failed TLS handshake, and of a connection that it has replaced, to the collector
pytestmark = pytest.mark.filterwarnings("ignore:unclosed <(socket|ssl):ResourceWarning")
TWO = {"quantities.temperature": {"unit": "degC"}, "quantities.humidity": {"unit": "%"}, "signal.history": 48}


@pytest.fixture
def broker(tmp_path, monkeypatch):
    monkeypatch.setattr(output, "_RETRY_S", 0.02)
    monkeypatch.delenv(PASSWORD_VARIABLE, raising=False)
    broker = Mosquitto(tmp_path / "broker")
    broker.start()
    yield broker
    broker.stop()


@pytest.fixture
def listen(broker):
    with ExitStack() as stack:
        yield lambda name="listener": stack.enter_context(closing(Listener(broker, name)))


@pytest.fixture
def sink(broker, tmp_path, monkeypatch):
    def run(rounds, patience_s=120, **options):
        monkeypatch.setattr(output, "_PATIENCE_S", patience_s)
        options = {"mqtt": broker.url, "watch": lambda _, news: run.said.append(news)} | options
        return live_sink("desk-three", out=tmp_path / "out", emulate=True, rounds=rounds, **options)

    run.said = []
    return run


def configs(retained):
    return {topic: json.loads(text) for topic, text in retained.items() if topic.startswith("homeassistant/device")}


def shown(config, retained):
    """Each entity's state by its name, as Home Assistant's templates make it."""
    return {
        each["name"]: jinja2.Template(each["value_template"], undefined=jinja2.StrictUndefined).render(
            value_json=json.loads(retained[each.get("state_topic", config["state_topic"])])
        )
        for each in config["components"].values()
    }


def rounds_of(listener):
    """In the order of their first coming, those of which every node's state came."""
    listener.catch_up()
    states = pd.DataFrame(listener.states()).drop_duplicates(["round", "node"])
    assert states["round"].is_monotonic_increasing
    return [number for number, nodes in states.groupby("round").size().items() if nodes == 3]


def test_each_node_is_a_device_whose_states_are_the_tables_rows(sink, listen, tmp_path):
    listener = listen()
    sink(5, changes=TWO)
    retained = listen("later").latest()
    assert rounds_of(listener) == [1, 2, 3, 4, 5]
    assert (len(listener.states()), listener.texts("/status")) == (15, ["online", "offline"])
    for name in ("temperature", "humidity"):
        estimates, std, readings = (
            read_back(tmp_path / f"out/{t}-{name}.csv") for t in ("estimates", "std", "readings")
        )
        assert 0 < readings.count().sum() < 15
        for state in listener.states():
            cell, own = (
                (round(1000 * pd.Timestamp(state["time"]).timestamp()), state["node"]),
                state["quantities"][name],
            )
            assert (own["value"], own["error"]) == pytest.approx((estimates.loc[cell], 1.96 * std.loc[cell]), rel=1e-4)
            assert own["measured"] == pd.notna(readings.loc[cell])
    devices = configs(retained)
    assert sorted(config["device"]["name"] for config in devices.values()) == [
        f"Emulated desk-three {n}" for n in "123"
    ]
    for topic, config in devices.items():
        assert re.fullmatch(r"homeassistant/device/sparsemote-emulated-[\w-]+/config", topic)
        assert retained[config["availability"][0]["topic"]] == "offline"
        kinds = {
            c["name"]: (c.get("device_class"), c.get("unit_of_measurement")) for c in config["components"].values()
        }
        assert (kinds["Temperature"], kinds["Temperature error bar"]) == (("temperature", "°C"), (None, "°C"))
        assert (kinds["Humidity"], kinds["Battery"]) == (("humidity", "%"), ("voltage", "V"))
        states = shown(config, retained)
        assert float(states["Humidity"]) == pytest.approx(estimates[config["device"]["name"][-1]].iloc[-1])
        assert (states["Battery"], states["Signal"], states["Radio"]) == ("3.3", "None", "ON")


def test_alarms_and_late_nodes_show_and_entities_that_are_dropped_are_removed(sink, listen, tmp_path):
    watching = {"selection.alarm_above": {"humidity": -1000}, "selection.heartbeat": 2}
    sink(10, changes=TWO | watching | {"faults": [{"kind": "death", "nodes": [3], "from_round": 3}]})
    listener = listen()
    retained = listener.latest()
    states = {config["device"]["name"][-1]: shown(config, retained) for config in configs(retained).values()}
    assert [(states[n]["Humidity alarm"], states[n]["Radio"], states[n]["Humidity guarantee"]) for n in "13"] == [
        ("ON", "ON", "OFF"),
        ("ON", "OFF", "ON"),
    ]
    assert not {"Temperature alarm", "Temperature guarantee"} & states["1"].keys()
    own = json.loads(next(text for topic, text in retained.items() if topic.endswith("/1/state")))["quantities"]
    assert (own["temperature"]["alarm"], own["humidity"]["alarm"]) == (False, True)
    sink(1, changes=TWO)
    listener.catch_up()
    alarms = [json.loads(text)["components"].get("alarm-humidity") for text in listener.texts("-1/config")]
    assert alarms[1:] == [{"platform": "binary_sensor"}, None]


def test_hostile_names_stay_distinct_and_a_node_that_left_is_removed(sink, listen, tmp_path):
    names = ["a/b", "a+b", "a b", "a_b", "A-b", "a-b", "#", "$SYS", "status", "{{ 1/0 }}", "ü", "ú", "x" * 60]
    nodes = pd.DataFrame({"id": names, "x": np.arange(len(names)) / 9, "y": 1})
    nodes.to_csv(tmp_path / "nodes.csv", index=False)
    changes = {"network": {"positions": tmp_path / "nodes.csv"}, "quantities": {"it's }} {% 💧": {}}}
    sink(1, changes=changes)
    before = listen().latest()
    assert all(re.fullmatch(r"[\w-]+(/[\w-]+){2,3}", topic, re.ASCII) for topic in before)
    devices = configs(before).values()
    assert sorted(json.loads(before[config["state_topic"]])["node"] for config in devices) == sorted(names)
    assert all(10 < float(shown(config, before)["It's }} {% 💧"]) < 30 for config in devices)
    ids = [each["unique_id"] for config in devices for each in config["components"].values()]
    assert len(set(ids)) == len(ids)
    nodes[1:].to_csv(tmp_path / "nodes.csv", index=False)
    sink(1, changes=changes)
    after = listen("later").latest()
    assert configs(after).items() <= configs(before).items()
    assert [json.loads(before[topic]).get("node") for topic in sorted(before.keys() - after)] == [None, "a/b"]


def test_no_round_is_lost_when_the_broker_and_the_sink_are_stopped_and_started(broker, sink, listen):
    listener, starts = listen(), []

    def stop_and_start(overview, news):
        if not news and overview.rounds in (3, 9):
            listener.until(lambda: any(state["round"] == overview.number for state in listener.states()))
            broker.stop()
        if not news and overview.rounds == 6:
            starts.append(broker.start())

    sink(12, watch=stop_and_start, patience_s=0)
    sink(2, patience_s=0)
    assert re.search("[56] unsent rounds are kept", str(sink.said))
    broker.start()
    sink(1)
    assert (rounds_of(listener), len(starts)) == (list(range(1, 16)), 1)


def test_all_is_sent_again_when_home_assistant_or_a_forgetful_broker_restarts(broker, sink, listen):
    listener, retained = listen(), {}

    def restart_both(overview, news):
        if overview.rounds == 1 and not news:
            listener.until(lambda: len(listener.states()) == 3)
            listener.say("homeassistant/status", "online")
            listener.until(lambda: len(listener.texts("/config")) == 6)
            broker.stop(forgetting=True)
            broker.start()
            later = listen("later")
            later.until(lambda: "online" in later.texts("/status"))
            retained.update(later.latest())

    sink(1, watch=restart_both)
    assert sorted(topic.rpartition("/")[2] for topic in retained) == ["config"] * 3 + ["state"] * 3 + ["status"]


def test_a_broker_that_never_answers_holds_up_no_round(sink):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        assert sink(4, mqtt=f"mqtt://127.0.0.1:{mute.getsockname()[1]}", patience_s=0).rounds == 4
    assert "4 unsent rounds are kept" in str(sink.said)


def test_a_wrong_password_or_certificate_is_named_and_costs_no_round(broker, sink, listen, monkeypatch):
    listener = listen()
    monkeypatch.setenv(PASSWORD_VARIABLE, "mistaken")
    with pytest.raises(NodeError, match=r"refuses the sink \(Not authorized\).*1 unsent round is kept") as refusal:
        sink(1, mqtt=broker.tls_url, mqtt_ca=broker.ca)
    assert "mistaken" not in str([refusal.value, *sink.said])
    monkeypatch.setenv(PASSWORD_VARIABLE, PASSWORD)
    with pytest.raises(NodeError, match=r"cannot be trusted \(self.signed"):
        sink(1, mqtt=broker.tls_url)
    with pytest.raises(NodeError, match=r"cannot be trusted \(Hostname mismatch"):
        sink(1, mqtt=broker.tls_url.replace("127.0.0.1", "localhost"), mqtt_ca=broker.ca)
    assert not listener.latest()
    sink(1, mqtt=broker.tls_url, mqtt_ca=broker.ca)
    assert rounds_of(listener) == [1, 2, 3, 4]
    gc.collect()  # while that warning is ignored


def test_the_last_will_follows_a_kill_and_the_password_is_nowhere(broker, listen, tmp_path):
    listener, work = listen(), tmp_path / "work"
    work.mkdir()
    command = [sys.executable, "-m", "sparsemote", "sink", "desk-three", "--emulate", "--mqtt", broker.tls_url]
    environment = os.environ | {PASSWORD_VARIABLE: PASSWORD}
    with (work / "printed").open("w") as printed:
        sink = subprocess.Popen(
            [*command, "--mqtt-ca", broker.ca], cwd=work, env=environment, stdout=printed, stderr=printed
        )
        try:
            listener.until(lambda: len(listener.states()) >= 3)
            assert listener.texts("/status") == ["online"]
        finally:
            sink.kill()
            sink.wait()
    listener.until(lambda: listener.texts("/status") == ["online", "offline"])
    files = {path.name: path.read_bytes() for path in work.rglob("*") if path.is_file()}
    assert {"mqtt.json", "sink.db", "printed"} <= files.keys()
    assert not any(b"w0rd" in content for content in files.values())


def test_a_damaged_note_of_progress_loses_no_round(sink, listen, tmp_path):
    sink(2)
    (tmp_path / "out" / "mqtt.json").write_text('{"sent": "')
    listener = listen()
    sink(1)
    assert rounds_of(listener) == [1, 2, 3]


def test_a_real_network_is_known_by_its_key_alone(tmp_path):
    def network_id(scenario, key):
        network_key(tmp_path / key, create=True)
        with closing(PortFeed(scenario, {"channel.modem": "hc-12"}, tmp_path / key, "loop://")) as feed:
            return feed.network_id

    assert network_id("field-five", "a") == network_id("desk-three", "a") != network_id("field-five", "b")


@pytest.mark.parametrize(
    "url",
    ["mqtt://me:w0rd@127.0.0.1", "mqtts://:w0rd@127.0.0.1", "me:w0rd@127.0.0.1", "mqtt://me:1/w0rd#@127.0.0.1",
     "mqtt://me:a@w0rd@127.0.0.1", "mqtt://127.0.0.1?password=w0rd", "mqtt://127.0.0.1:w0rd",
     "http://127.0.0.1/w0rd", ""],
)  # fmt: skip
def test_a_url_with_a_password_or_a_flaw_is_refused_and_not_repeated(command, tmp_path, url):
    status, printed = command(f"sink desk-three --emulate --rounds 1 --mqtt '{url}'")
    assert (status, "MQTT URL" in printed, "w0rd" in printed, list(tmp_path.iterdir())) == (2, True, False, [])


def test_a_url_is_read_with_its_defaults_and_what_does_not_fit_it_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv(PASSWORD_VARIABLE, "w0rd")
    plain, secure = read_broker("mqtt://me@hub.invalid/"), read_broker("mqtts://m%40e@[::1]")
    assert (plain.port, plain.exposes_password, "w0rd" in repr(plain)) == (1883, True, False)
    assert (secure.host, secure.port, secure.user, secure.exposes_password) == ("::1", 8883, "m@e", False)
    for url, ca, words in [
        ("mqtt://hub.invalid", None, "names no user"),
        ("mqtt://me@hub.invalid", __file__, "is for TLS"),
        ("mqtts://me@hub.invalid", __file__, "PEM"),
        ("mqtts://me@hub.invalid", tmp_path / "absent", "No such file"),
    ]:
        with pytest.raises(InputError, match=words):
            read_broker(url, ca)


@given(st.sampled_from(["", "mqtt://", "mqtt://["]), st.text("ab1.:/@[]%# \n\0é"))
def test_any_url_is_read_or_refused(start, rest):
    with suppress(InputError):
        broker = read_broker(start + rest)
        assert (bool(broker.host), 0 < broker.port < 65536) == (True, True)


@given(
    st.lists(
        st.text("aA_-/ é", max_size=3) | st.binary().map(lambda raw: raw.decode(errors="surrogateescape")), unique=True
    )
)
def test_slugs_are_distinct_even_from_slugs_of_slugs(names):
    names = {*names, *map(slug, names)}
    assert len({slug(name) for name in names}) == len(names)
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,50}", slug(name)) for name in names)
