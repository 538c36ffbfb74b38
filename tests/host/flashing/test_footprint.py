import json
from dataclasses import replace

import pytest

from sparsemote import InputError, build, footprint
from sparsemote.flashing.footprint import check_fits
from sparsemote.hardware.boards import BOARDS
from sparsemote.live.fleet import load_fleet


def test_the_papers_case_on_a_pico(monkeypatch, command):
    monkeypatch.setattr("sparsemote.flashing.footprint._SOLVED_ROUNDS", 15)
    status, printed = command("footprint paper-six --board pico --json")
    figures = json.loads(printed)
    assert status == 0
    assert 72 * 256 * 10 < figures["kernel_instructions"] <= 10_000_000
    assert figures["code_bytes"] + 72 * 256 // 8 < figures["ram_bytes"] <= 64_000
    assert fits("paper-six", {}, figures["heap_bytes"])
    assert not fits("paper-six", {}, figures["heap_bytes"] - 1)


def fits(scenario, changes, heap_bytes):
    board = replace(BOARDS["pico"], heap_bytes=heap_bytes)
    try:
        check_fits(load_fleet(scenario, changes | {"channel.duty_cycle": 1}).on(board).deployment, board)
    except InputError as error:
        return "bytes of heap" not in str(error)
    return True


@pytest.mark.parametrize(
    ("scenario", "changes", "measured", "enough"),
    [
        ("paper-six", {}, 69_936, 72_000),
        ("field-five", {}, 41_968, 44_000),
        ("field-five", {"network.topology": "harary", "network.degree": 2}, 52_976, 57_000),
        ("lora-thirty", {}, 32_432, 38_000),
        ("dense-consensus", {}, 78_000, 83_000),
    ],
)
def test_a_board_with_less_heap_than_a_cortex_m0_was_seen_to_need_is_refused(scenario, changes, measured, enough):
    """The measurements are those of a 32-bit MicroPython under unicorn."""
    assert not fits(scenario, changes, measured)
    assert fits(scenario, changes, enough)


def test_the_duty_cycle_is_the_sinks_time_on_air():
    """The selection is 28 bytes and the acknowledgement 21, at 0.6 of an E22's nominal rate."""
    on_air_s = 2 * 0.060 + 8 * (28 + 21) / (0.6 * 2400)
    assert footprint("field-five").duty_cycle == pytest.approx(on_air_s / 600, rel=0.01)


def test_a_network_that_no_board_can_run_has_its_charge_and_says_so():
    found = footprint("underwater", changes={"rounds": 5})
    assert (found.board, found.battery_days > 0) == ("ideal", True)
    assert "no board can drive this modem" in found.problems[0]


@pytest.mark.parametrize(
    ("scenario", "board", "changes", "setting"),
    [
        ("paper-six", "esp32", {"protocol.exchange": "consensus"}, "lower signal.samples"),
        ("field-five", "pico", {"protocol.period_s": 30}, "raise protocol.period_s"),
    ],
)
def test_build_refuses_what_does_not_fit_and_names_the_setting(tmp_path, scenario, board, changes, setting):
    with pytest.raises(InputError, match=setting):
        build(scenario, board, tmp_path / "out", key=tmp_path / "key", changes=changes)
    assert not list(tmp_path.iterdir())


def test_the_consensus_filter_at_the_papers_size_fits_a_pico():
    check_fits(load_fleet("paper-six", {"protocol.exchange": "consensus"}).deployment, BOARDS["pico"])
