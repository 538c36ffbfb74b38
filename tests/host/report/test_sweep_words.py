"""What a sweep says of its figures."""

import numpy as np
import pandas as pd
import pytest

from sparsemote.report.sweep import Sweep
from sparsemote.report.wording import number


@pytest.mark.parametrize(
    ("key", "values", "errors", "sentence"),
    [
        (
            "selection.count", [8, 2, 4], [1, 4, 2],
            "As the number of nodes read a round goes from 2 to 8, the RMSE on unread nodes falls from 4 to 1.",
        ),
        (
            "network.range_m", [10, 20, 30], [5, 1, 5],
            "As the range goes from 10 m to 30 m, the RMSE on unread nodes ranges from 1 with range 20 m to 5 with "
            "range 30 m.",
        ),
        (
            "channel.loss", [0, 0.1, 0.2], [1, 1.1, 1.2],
            "As the frame loss goes from 0% to 20%, the RMSE on unread nodes shows no clear change.",
        ),
        (
            "protocol.exchange", ["flood", "star", "direct"], [2, np.nan, 1],
            "Among these settings, the RMSE on unread nodes ranges from 1 with exchange direct to 2 with exchange "
            "flood.",
        ),
    ],
)  # fmt: skip
def test_the_result_in_a_sentence(key, values, errors, sentence):
    """Each mean's 95% interval reaches 0.25 each way."""
    figures = np.repeat(errors, 3) + np.tile([-0.1, 0, 0.1], 3)
    runs = pd.DataFrame({key: np.repeat(values, 3), "status": "ok", "rmse_unread": figures})
    assert Sweep(runs, [key], {}, 0, None).headlines()[-1] == ("Result", sentence)


def test_an_error_of_humidity_is_no_share():
    runs = pd.DataFrame({"selection.tolerance.rh": [1, 4], "status": "ok", "rmse_unread": [0.5, 2], "unit": "%"})
    assert Sweep(runs, ["selection.tolerance.rh"], {}, 0, None).headlines()[-1][1] == (
        "As the tolerance of rh goes from 1 to 4, the RMSE on unread nodes rises from 0.5% to 2% (4 times)."
    )


def test_nothing_is_said_of_a_setting_whose_runs_failed():
    runs = pd.DataFrame({"rounds": [1, 2, 3], "status": ["ok", "ok", "failed"], "rmse_unread": [1, 1, np.nan]})
    ((start, _),) = Sweep(runs, ["rounds"], {}, 0, None).findings()
    assert start.endswith("from 1 to 2")
    assert Sweep(runs[1:], ["rounds"], {}, 0, None).findings() == []


def test_numbers_have_no_needless_exponent():
    values = [123.4, 1234.5, 0.00012345, 1.5e-7, 0, -25_000_000, np.nan, None]
    assert list(map(number, values)) == ["123", "1,230", "0.000123", "1.5e-07", "0", "-25,000,000", "", ""]
