import numpy as np
import pandas as pd
import pytest

import sparsemote
from sparsemote import InputError, run
from tests.support import fields
from tests.support.browser import own_text
from tests.support.networks import setup_of
from tests.support.traces import clear_bodies, packets, unframe

NAMES = list("abcdefgh")


@pytest.fixture
def field(tmp_path):
    """Eight nodes in a line, with the sink at one end. Two modes make the field."""
    rng = np.random.default_rng(0)
    readings = 20 + rng.normal(size=(50, 2)) @ rng.normal(size=(2, 8))
    table = pd.DataFrame(readings, pd.date_range("2024-03-01", periods=50, freq="h", name="time"), NAMES)
    (tmp_path / "links.csv").write_text(
        "src,dst,p\n" + "".join(f"{a},{b},0.9\n" for a, b in zip("Sabcdefg", NAMES, strict=True))
    )
    (tmp_path / "scenario.toml").write_text(
        '[network]\ntopology = "links"\nlinks = "links.csv"\nsink = "S"\n'
        '[signal]\nkind = "field"\nreadings = "readings.csv"\ntrain = 0.8\n'
        '[selection]\npolicy = "round-robin"\ncount = 4\n'
    )

    def run_field(changes=None, edit=None, **options):
        edited = table.copy()
        if edit:
            edit(edited)
        edited.to_csv(tmp_path / "readings.csv")
        return run(tmp_path / "scenario.toml", changes=changes, **options)

    return run_field


def test_the_intel_lab(real_data):
    results = run(real_data / "intel_lab" / "scenario.toml")
    readings = pd.read_csv(real_data / "intel_lab" / "readings.csv", index_col=0).drop(columns="18")
    gaps = (results.estimates.to_numpy() - readings.to_numpy()[864::12])[results.selected == 0]
    assert results.selected.shape == (48, 51)
    assert (results.selected.sum(axis=1) == 10).all()
    assert np.sqrt(np.nanmean(gaps**2)) == pytest.approx(results.summary["rmse_unread"])
    assert results.summary["rmse_unread"] <= 0.75
    assert results.summary["agreement"]["results_compared"] == 48 * 51
    assert results.passed


def test_72_nodes_complete_through_30_percent_loss():
    results = run("harary-72", changes={"channel.loss": 0.3, "rounds": 4})
    frames = [frame for _, _, frame in packets(results.trace)]
    assert results.summary["nodes_complete"] >= 0.99
    assert sum(map(len, frames)) / 72 / 4 == pytest.approx(results.summary["bytes_a_node_a_round"])
    assert results.summary["bytes_a_node_a_round"] <= 1500
    assert results.summary["collisions"] == 0
    assert max(map(len, frames)) <= 64
    assert not any(3 in frame for frame in frames)
    assert results.summary["median_error"] < 0.01


def test_the_trace_names_each_frames_sender_and_time():
    results = run("paper-six", changes={"rounds": 3})
    found = packets(results.trace)
    assert len(found) == results.summary["frames"] > 18
    for interface, microseconds, frame in found:
        message = unframe(frame)
        sent_ms, round_ = divmod(int.from_bytes(message[3:10], "little"), 1 << 28)
        assert (message[1], microseconds / 1e6) == (
            interface,
            pytest.approx(round_ * results.summary["period_s"] + sent_ms / 1000),
        )


@pytest.mark.parametrize("exchange", ["flood", "direct", "consensus"])
def test_no_reading_is_on_the_air_in_clear(exchange):
    """No three bytes of a body, which is a reading's size, are where they are with no key."""
    changes = {"rounds": 1, "protocol.exchange": exchange, "signal.samples": 8, "signal.nonzeros": 1}
    trace = run("paper-six", changes=changes).trace
    pairs = [(unframe(wire)[10:-6], body) for (*_, wire), body in zip(packets(trace), clear_bodies(trace), strict=True)]
    assert all(len(sent) == len(body) > 0 for sent, body in pairs)
    assert not any(sent[at : at + 3] == body[at : at + 3] for sent, body in pairs for at in range(len(body) - 2))
    if exchange != "consensus":  # which sends sums
        steps = next(setup_of("paper-six", **changes).world.sensed()).ravel().tolist()
        readings = [step.to_bytes(3, "little", signed=True) for step in steps]
        on_air, clear = map(b"".join, zip(*pairs, strict=True))
        assert all(reading in clear and reading not in on_air for reading in readings)


def test_the_trace_has_the_clear_bodies_of_sessions_that_nodes_found_themselves():
    trace = run("paper-six", changes={"rounds": 6, "cold_start": True}).trace
    assert {unframe(wire)[2] >> 4 for *_, wire in packets(trace)} == {1, 14, 15}
    assert [len(body) for body in clear_bodies(trace)] == [len(unframe(wire)) - 16 for *_, wire in packets(trace)]


def test_a_seed_fixes_the_run_and_loss_leaves_the_signal_alone():
    first, again, other, lossy = (
        run("paper-six", seed=s, changes={"channel.loss": p}) for s, p in [(4, 0), (4, 0), (5, 0), (4, 0.2)]
    )
    assert first.trace == again.trace != lossy.trace
    assert first.truth.equals(lossy.truth)
    assert not first.truth.equals(other.truth)


@pytest.mark.usefixtures("checked_kernels")
@pytest.mark.parametrize("exchange", ["flood", "direct"])
def test_the_selection_reaches_eight_hops_and_the_readings_come_back(field, exchange):
    results = field({"protocol.exchange": exchange, "channel.loss": 0.2, "rounds": 4})
    assert results.selected.to_numpy().tolist() == [[1] * 4 + [0] * 4, [0] * 4 + [1] * 4] * 2
    assert results.summary["nodes_complete"] == 1
    assert results.estimates.to_numpy() == pytest.approx(results.reference.to_numpy(), abs=1e-3)
    assert results.summary["rmse_unread"] < 0.2 * results.truth.std().mean()


@pytest.mark.parametrize(
    "changes",
    [
        {"protocol.frame_bytes": 32, "signal.rows": 40},  # records of many cells, over several pages
        {"protocol.frame_bytes": 255, "protocol.authenticate": False},
        {"selection.policy": "random", "selection.count": 5},
        {"protocol.exchange": "direct", "protocol.frame_bytes": 32},
    ],
)
def test_other_shapes_of_round(changes):
    results = run("paper-six", changes={"rounds": 3, "channel.loss": 0.2, **changes})
    assert max(len(frame) for _, _, frame in packets(results.trace)) <= changes.get("protocol.frame_bytes", 64)
    assert (results.summary["nodes_complete"], results.passed) == (1, True)
    assert results.summary["median_error"] < 0.01


def test_1000_nodes_are_addressed():
    changes = {
        "network.nodes": 1000,
        "network.range_m": 30,
        "selection.policy": "random",
        "protocol.exchange": "direct",
    }
    results = run("demo", changes={**changes, "rounds": 1, "selection.count": 40, "channel.loss": 0})
    assert results.summary["nodes_complete"] == 1
    assert results.summary["rmse_unread"] < 0.3


def test_lacking_records_is_said_and_still_checked():
    results = run("harary-24", changes={"rounds": 2, "protocol.deadline_s": 1.5})
    assert results.summary["nodes_complete"] == 0
    assert results.summary["agreement"]["results_compared"] == 48
    assert results.passed
    assert "lacked" in results.summary["warnings"][0]
    assert results.summary["median_reference_error"] < 0.01


def test_an_empty_cell_is_a_reading_that_never_came(field):
    def empty(table):
        table.iloc[40, 0] = np.nan

    gappy, whole = field(edit=empty), field()
    assert gappy.summary["nodes_complete"] == 1
    assert np.isnan(gappy.truth.iloc[0, 0])
    assert gappy.std.iloc[0, 0] > whole.std.iloc[0, 0]
    assert gappy.estimates.iloc[0].to_numpy() == pytest.approx(whole.truth.iloc[0].to_numpy(), abs=0.5)


def test_a_reading_that_was_not_asked_for_is_seen_by_no_one(field):
    def spoil(table):
        table.iloc[40, 7] = 5000

    assert field(edit=spoil).estimates.equals(field().estimates)


def test_a_saturated_reading_is_left_out_and_counted(field):
    def put(value):
        return lambda table: table.iloc.__setitem__((40, 0), value)

    results = field(edit=put(1e9))
    assert results.estimates.equals(field(edit=put(np.nan)).estimates)
    assert results.summary["saturated_readings"] == 1
    assert "beyond the sensor's range" in results.summary["warnings"][0]


@pytest.mark.parametrize("solver", ["prior", "fast"])
@pytest.mark.parametrize("level", [0.0, 1013.25])
def test_a_constant_field(field, solver, level):
    results = field({"protocol.solver": solver}, lambda table: table.iloc.__setitem__(slice(None), level))
    assert results.estimates.to_numpy() == pytest.approx(level, abs=0.01)
    assert results.passed


def test_with_nothing_to_go_on_the_cells_are_empty(field):
    results = field({"protocol.solver": "fast"}, lambda table: table.iloc.__setitem__(40, np.nan))
    assert results.estimates.iloc[0].isna().all()
    assert results.estimates.iloc[1].notna().all()


@pytest.mark.parametrize("basis", ["dct", "fourier"])
def test_a_field_that_is_sparse_in_a_fixed_basis_needs_no_history(field, basis):
    def wave(table):
        places = np.pi * (np.arange(8) + 0.5) / 8 if basis == "dct" else 2 * np.pi * np.arange(8) / 8
        table.iloc[:] = 20 + np.outer(np.linspace(3, 4, 50), np.cos(places))

    changes = {"signal.basis": basis, "signal.train": 0, "protocol.solver": "fast", "rounds": 3}
    results = field(changes | {"selection.policy": "sdp", "selection.count": 7}, wave)
    assert results.summary["rmse_unread"] < 0.01


def test_the_energy_constraint_spreads_the_load(field, tmp_path):
    (tmp_path / "nodes.csv").write_text(
        "id,battery_j,cost_j,idle_j\n" + "".join(f"{name},3,1,0.01\n" for name in NAMES)
    )
    results = field(
        {"network.positions": tmp_path / "nodes.csv", "selection.policy": "sdp", "selection.count": 2, "rounds": 6}
    )
    left = 3 - 0.01 * np.arange(1, 7)[:, None] - (results.selected.cumsum() - results.selected).to_numpy()
    assert ((left * results.selected).sum(axis=1) >= 2 / 8 * left.sum(axis=1) - 1e-5).all()
    assert (results.summary["lifetime_rounds"], results.summary["lifetime_bound"]) == (6, 8)


def test_a_node_dies_in_the_round_it_cannot_pay_for(field, tmp_path):
    rows = "".join(f"{name},{3.5 if name == 'h' else 99},1\n" for name in NAMES)
    (tmp_path / "nodes.csv").write_text("id,battery_j,cost_j\n" + rows)
    results = field({"network.positions": tmp_path / "nodes.csv", "selection.policy": "all", "rounds": 5})
    assert results.rounds["alive"].tolist() == [8, 8, 8, 7, 7]
    assert (results.summary["lifetime_rounds"], results.summary["nodes_complete"]) == (3, 1)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rounds": 11}, "has 10 after training"),
        ({"selection.count": 9}, "only 8 nodes"),
        ({"signal.train": 0}, "two rows of history"),
        ({"protocol.period_s": 0.1}, "a round needs"),
        ({"signal.resolution": 1e-9}, "too fine"),
        ({"network.sink": "T"}, "no link to or from 'T'"),
    ],
)
def test_scenarios_that_cannot_run(field, changes, message):
    with pytest.raises(InputError, match=message):
        field(changes)


def test_names_stay_text(field, tmp_path):
    def rename(table):
        table.columns = ["=1+1", "<script>", r"$\frac$", "-3", *NAMES[4:]]

    field({"network.topology": "disc", "rounds": 2}, rename, out=tmp_path / "out")
    assert (
        (tmp_path / "out" / "estimates.csv")
        .read_text()
        .startswith("time,'=1+1,<script>,$\\frac$,-3,e,f,g,h\n2024-03-02T16:00:00,")
    )
    field({"network.topology": "disc", "rounds": 2, "network.exclude": ["<script>"]}, rename, out=tmp_path / "page")
    page = own_text(tmp_path / "page" / "report.html")
    assert "&lt;script&gt;" in page
    assert page.count("<script>") == 1  # the page's own


@pytest.mark.parametrize("cell", [85, 4294967295])
def test_a_wild_cell_in_the_history_does_not_teach_the_nodes_prior(tmp_path, cell):
    logs, errors = fields.as_table(fields.field("daily", np.random.default_rng(0), 120, 8)), []
    signal = {"kind": "field", "readings": tmp_path / "logs.csv", "modes": 6}
    for value in logs.iloc[30, 2], cell:
        logs.iloc[30, 2] = value
        logs.to_csv(tmp_path / "logs.csv")
        changes = {"signal": signal, "network.nodes": 8, "selection.policy": "round-robin", "selection.count": 4}
        errors.append(sparsemote.run("demo", changes=changes).summary["rmse_unread"])
    assert errors[1] == pytest.approx(errors[0], rel=0.05)


@pytest.mark.parametrize("exchange", ["flood", "direct"])
def test_so_few_rows_that_columns_have_twins_are_never_trusted(exchange):
    """Six rows of signs make only 32 columns that differ by more than their sign."""
    changes = {"signal.rows": 1, "signal.samples": 24, "signal.nonzeros": 1, "protocol.exchange": exchange}
    assert sparsemote.run("paper-six", changes=changes).summary["nodes_converged"] == 0
    assert sparsemote.run("paper-six", changes=changes | {"signal.rows": 3}).summary["nodes_converged"] > 0.8
