import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.fft import dct

import sparsemote
from sparsemote import run
from sparsemote.papers.consensus import study
from sparsemote.papers.consensus.claims import judge
from sparsemote.papers.consensus.networks import build_network, scenario_changes
from sparsemote.papers.consensus.problems import load_temperatures, series_problem, sparse_problem
from sparsemote.papers.consensus.settings import read_settings
from sparsemote.papers.consensus.trial import CENTRAL, DVSBL, FIXED, INNER, central_tracks, series_trial, sparse_trial
from tests.support.browser import own_text
from tests.support.networks import SMALL_CONSENSUS

SETTINGS = read_settings(SMALL_CONSENSUS)


@pytest.fixture
def reproduce(command):
    def call(options):
        small = [f"--set={key}={value}" for key, value in SMALL_CONSENSUS.items() if f"{key}=" not in options]
        status, printed = command(f"reproduce consensus --out=out {' '.join(small)} {options}")
        return status, " ".join(printed.split())

    return call


@pytest.fixture(scope="module")
def studied():
    """A study, the measures that it judged, and what it reported as progress."""
    measures, calls = [], []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(study, "judge", lambda *given: measures.append(given[1]) or judge(*given))
        found = sparsemote.reproduce(
            "consensus", seeds=2, changes=SMALL_CONSENSUS, progress=lambda *at: calls.append(at)
        )
        return found, measures[0], calls


def write_readings(path, values):
    times = pd.date_range("2024-03-01", periods=len(values), freq="5min", name="time")
    pd.DataFrame({"hall": 20.5, "<b>roof": values}, times).to_csv(path)


def test_the_command_writes_every_figure_from_a_users_readings(reproduce, tmp_path):
    wave = 20 + 3 * np.cos(np.pi * (np.arange(32) + 0.5) / 32)
    write_readings(tmp_path / "log.csv", np.where(np.arange(32) == 16, np.nan, wave))
    status, printed = reproduce("--seeds 1 --readings log.csv --set signal.node=<b>roof")
    assert status == 0
    assert "1 missing readings interpolated" in printed
    tables = {number: pd.read_csv(tmp_path / "out" / f"figure-{number}.csv", index_col=0) for number in range(5, 13)}
    assert tables[12]["original"].to_numpy() == pytest.approx(wave, abs=0.01)
    assert tables[12]["fixed point"].to_numpy() == pytest.approx(wave, abs=0.1)
    assert tables[11].to_numpy() == pytest.approx(dct(tables[12].to_numpy(), axis=0, norm="ortho"), abs=1e-6)
    gaps = tables[7]["DVSBL: node 4"] - tables[7]["original"]
    assert np.hypot.reduce(gaps / np.hypot.reduce(tables[7]["original"])) == pytest.approx(
        tables[6]["DVSBL: node 4"][30]
    )
    assert tables[10][CENTRAL].to_numpy() == pytest.approx(tables[9][CENTRAL].to_numpy() ** 2)
    page = own_text(tmp_path / "out" / "report.html")
    assert (page.count("data-picture="), "Chebyshev" in page, "synthetic" in page, "<b>roof" in page) == (
        8,
        True,
        False,
        False,
    )
    assert len(json.loads((tmp_path / "out" / "summary.json").read_text())["claims"]) == 10
    assert "already holds" in reproduce("")[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--seeds 0", "seeds must be"),
        ("--set signal.sample=20", "did you mean signal.samples"),
        ("--set iterations=many", "valid integer"),
        ("--set signal.samples=300", "256"),
        ("--set signal.nonzeros=33", "at most signal.samples"),
        ("--set signal.total_rows=30", "a multiple of 24"),
        ("--set network.medium=12", "less than network.large"),
        ("--set signal.samples=65 --set protocol.solver=variational", "up to 64"),
        ("--set signal.node=hall", "pass --readings"),
        ("--readings absent.csv", "absent.csv"),
        ("--readings log.csv", "'hall' has no run of 32 rows"),
        ("--readings log.csv --set signal.node=cellar", "has 'hall'"),
        ("--readings log.csv --set signal.node=<b>roof --set signal.samples=64", "no run of 64 rows"),
    ],
)
def test_bad_requests_write_nothing(reproduce, tmp_path, options, message):
    write_readings(tmp_path / "log.csv", 20 + np.sin(np.arange(40)))
    status, printed = reproduce(options)
    assert (status, (tmp_path / "out").exists()) == (2, False)
    assert message in printed


def test_a_synthetic_series_is_named_and_progress_ends(studied):
    found, _, calls = studied
    assert all("synthetic" in item for item in (found.notes[2], found.claims[8].ours, found.pictures[7].caption))
    assert calls == [(done, 13) for done in range(1, 14)]


def test_c_starts_as_each_nodes_own_and_fixed_point_follows_float(studied):
    table = studied[0].data["figure-5"]
    exact, fixed = table.filter(like=DVSBL).to_numpy(), table.filter(like=FIXED).to_numpy()
    assert exact[0] == pytest.approx([own @ own for own in np.split(sparse_problem(SETTINGS, 0).measurements, 6)])
    assert exact[-1] == pytest.approx(exact[0].mean(), rel=1e-4)
    assert fixed == pytest.approx(exact, abs=2e-5 * exact.max())


def test_costs_against_the_emulator_and_the_states_size(studied):
    costs = studied[1].costs
    changes = scenario_changes(SETTINGS, 8) | {"protocol.exchange": "consensus"}
    emulated = run("paper-six", changes=changes).summary
    assert costs["sent_bytes"][8, "filter"] == pytest.approx(emulated["bytes_a_node_a_round"], rel=0.03)
    assert costs["error"][8, "filter"] == pytest.approx(emulated["median_error"])
    assert costs["error"].to_numpy() == pytest.approx(costs["centralized_error"].to_numpy(), rel=0.05)
    plain, fastest, accelerated, _ = costs.loc[12].itertuples()
    assert plain.steps >= fastest.steps > accelerated.steps
    assert accelerated.ram_bytes - fastest.ram_bytes == 4 * 33 * 34 // 2 < plain.ram_bytes


@pytest.mark.parametrize(
    ("errors", "verdict"),
    [((0.01, 0.01), "held"), ((0.5, 0.01), "depends on the reading"), ((0.5, 0.5), "did not hold")],
)
def test_verdicts_follow_the_measurements(studied, errors, verdict):
    measures = studied[1]
    first = measures.sparse[12][0]
    tracks = {
        name: replace(first.tracks[name], errors=first.tracks[name].errors * 0 + error)
        for name, error in zip((DVSBL, INNER), errors, strict=True)
    }
    sparse = measures.sparse | {12: [replace(first, tracks=first.tracks | tracks)]}
    claims = judge(SETTINGS, replace(measures, sparse=sparse), real=False)
    assert [claim.verdict for claim in claims if "two iterations" in claim.paper] == [verdict]


def test_steps_and_sweeps_an_iteration_and_the_nodes_variational(studied):
    paced = {"iterations": 10, "protocol.steps": 3, "protocol.sweeps": 3, "protocol.solver": "variational"}
    settings, single = read_settings(SMALL_CONSENSUS | paced), studied[1].sparse[6][0]
    problem, network = sparse_problem(settings, 0), build_network(settings, 6)
    trial = sparse_trial(settings, problem, network, central_tracks(settings, problem, network), 0)
    for name in (DVSBL, FIXED):
        assert trial.energies[name].to_numpy() == pytest.approx(single.energies[name].to_numpy()[::3])
    assert trial.tracks[CENTRAL].last == pytest.approx(single.tracks[CENTRAL].last)
    assert trial.tracks[FIXED].errors.iloc[-1].max() < 0.02


def test_the_intel_labs_temperature_at_the_papers_size(real_data):
    settings = read_settings({})
    (series,) = load_temperatures(settings, real_data / "intel_lab" / "readings.csv", 1).series
    trial = series_trial(settings, series_problem(settings, series, 0), build_network(settings, 24))
    for name in (DVSBL, FIXED):
        assert np.sqrt(np.mean((trial.tracks[name].last - dct(series, norm="ortho")) ** 2)) < 0.25 * series.std()
