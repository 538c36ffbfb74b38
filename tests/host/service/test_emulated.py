"""`sink --emulate`."""

import numpy as np
import pytest

import sparsemote
from sparsemote import InputError, live_sink
from sparsemote.network.secret import network_key
from sparsemote.service import emulated
from tests.support.live_field import read_back


@pytest.mark.parametrize(
    ("scenario", "changes"),
    [
        ("demo", {"network.nodes": 12, "selection.count": 4}),
        ("lora-thirty", {}),
        ("field-five", {}),
        ("sea-twelve", {}),
    ],
)
def test_the_readings_are_those_of_the_emulated_field(tmp_path, monkeypatch, scenario, changes):
    monkeypatch.chdir(tmp_path)
    live_sink(scenario, emulate=True, rounds=2, changes=changes)
    live_sink(scenario, emulate=True, rounds=2, changes=changes)
    assert [path.name for path in tmp_path.iterdir()] == ["results"]  # and no key
    readings, estimates = (
        read_back(tmp_path / f"results/{scenario}-emulated/{n}.csv") for n in ("readings", "estimates")
    )
    truth = sparsemote.run(scenario, changes=changes | {"rounds": 4}).truth.to_numpy()
    assert readings.notna().any(axis=1).all()
    assert np.nanmax(np.abs(readings.to_numpy() - truth)) < 0.04  # half a step
    assert np.sqrt(np.nanmean(np.square(estimates.to_numpy() - truth))) < 1
    assert len(set(np.diff(readings.index))) == 1


def test_unless_it_is_given_rounds_it_waits_between_them_and_says_so(tmp_path, monkeypatch):
    waits, said = [], []

    def sleep(wait_s):
        waits.append(wait_s)
        if len(waits) == 5:
            raise KeyboardInterrupt

    monkeypatch.setattr(emulated.time, "sleep", sleep)
    live_sink("desk-three", out=tmp_path, emulate=True, rounds=2)
    assert not waits
    overview = live_sink(
        "desk-three", out=tmp_path, emulate=True, changes={"rounds": 4}, watch=lambda _, news: said.append(news)
    )
    assert (overview.rounds, overview.number) == (5, 7)
    assert ("every 3 s" in said[0], "begins again" in said[3]) == (True, True)


def test_the_sink_is_lost_and_comes_back_as_the_faults_say(tmp_path):
    faults = [{"kind": "sink-loss", "from_round": 2, "until_round": 5}, {"kind": "sink-loss", "from_round": 9}]
    live_sink("desk-three", out=tmp_path, emulate=True, rounds=50, changes={"faults": faults})
    readings = read_back(tmp_path / "readings.csv")
    assert ((readings.index - readings.index[0]) // 10_000).tolist() == [0, 1, 5, 6, 7, 8]
    assert readings.iloc[-1].notna().any()


def test_emulated_rounds_and_real_ones_never_share_a_folder(field, tmp_path):
    field.kill_sink()
    before = {path: path.read_bytes() for path in field.folder.iterdir()}
    with pytest.raises(InputError, match="takes no emulated"):
        live_sink("field-five", out=field.folder, emulate=True, rounds=1)
    assert {path: path.read_bytes() for path in field.folder.iterdir()} == before
    live_sink("field-five", out=tmp_path / "emulated", emulate=True, rounds=1)
    network_key(tmp_path / "key", create=True)
    with pytest.raises(InputError, match="holds emulated rounds"):
        live_sink("field-five", "loop://", tmp_path / "emulated", key=tmp_path / "key")


@pytest.mark.parametrize(
    ("scenario", "options", "words"),
    [
        ("demo", {}, "either --port"),
        ("demo", {"emulate": True, "port": "loop://"}, "either --port"),
        ("demo", {"emulate": True, "key": "key"}, "no key"),
        ("demo", {"emulate": True, "rounds": 0}, "at least 1"),
        ("paper-six", {"emulate": True}, "has no sink"),
    ],
)
def test_what_cannot_be_done_is_named(tmp_path, scenario, options, words):
    with pytest.raises(InputError, match=words):
        live_sink(scenario, out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
