"""`sink --stand-ins`, as a newcomer uses it."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import sparsemote
from sparsemote.live import gateway
from sparsemote_hil import desk


@pytest.fixture(autouse=True)
def few_and_patient(monkeypatch, micropython):
    monkeypatch.setattr(desk, "MOST_BOARDS", 2)
    monkeypatch.setattr(desk, "_PERIODS_S", (0.01, 4))
    monkeypatch.setattr(gateway, "PATIENCE_S", 60)


def test_a_plan_runs_on_stand_ins_and_leaves_its_key_for_the_real_boards(command, tmp_path, monkeypatch):
    def stop_when_both_are_heard(overview, news):
        heard.update(node for node, value in overview.readings.items() if not np.isnan(value))
        if len(heard) == 2:
            raise KeyboardInterrupt

    levels, heard = {"roof": 21, "shed": 18, "pond": 19}, set()
    swing = np.sin(np.arange(60) / 4)[:, None]
    logs = pd.DataFrame(swing + list(levels.values()), pd.date_range("2024-03-01", periods=60, freq="h"), levels)
    logs.round(2).to_csv(tmp_path / "logs.csv")
    assert command("plan logs.csv --select 2 --board heltec-wsl3 --sensor sht4x --set board.sda_pin=5 --out p")[0] == 0
    monkeypatch.setattr("sparsemote.live_sink", partial(sparsemote.live_sink, watch=stop_when_both_are_heard))
    status, printed = command("sink p --stand-ins --rounds 100")
    assert status == 0, printed
    assert "Flashing 2 of the 3 nodes" in printed
    assert "Emulated: " in printed
    assert printed.count("self-test passed") == 3
    readings = pd.read_csv(tmp_path / "results/p-stand-ins/readings.csv", index_col=0)
    assert list(readings) == ["roof", "shed"]
    assert all(0 < readings[node].count() == readings[node].isin(logs[node].round(2)).sum() for node in readings)
    assert [*tmp_path.rglob("*.key"), *tmp_path.rglob("*.boards.json")] == []


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("desk-three --out used", "not empty"),
        ("desk-three --emulate", "neither --port"),
        ("desk-three --key mine.key", "neither --port"),
        ("paper-six", "has no sink"),
    ],
)
def test_what_cannot_work_is_refused_before_any_flash(command, tmp_path, line, cause):
    (tmp_path / "used").mkdir()
    (tmp_path / "used" / "sink.db").write_text("a real network's")
    status, printed = command(f"sink {line} --stand-ins")
    assert (status, cause in printed, "Flashing" in printed) == (2, True, False)
