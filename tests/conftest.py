import shlex
import sys
from contextlib import ExitStack
from itertools import count
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from sparsemote.cli import main
from sparsemote.fixed.checked import checked
from sparsemote.fixed.kernels import using
from sparsemote.flashing.board_files import BoardFiles
from sparsemote.flashing.connection import connect
from sparsemote_hil.standin import StandIn
from tests.support.browser import Browser, start_firefox

settings.register_profile(
    "seeded", derandomize=True, max_examples=60, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

PAIR = """
network = { nodes = 2 }
signal = { kind = "synthetic", history = 0 }
channel = { modem = "transparent", bitrate = 115200, baud = 115200 }
protocol = { exchange = "direct", period_s = 2.5 }
board = { sensor = "ds18b20" }
"""


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets beside the checkout. Their licences do not let them ship with the project."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data sets are not beside the checkout")
    return folder


@pytest.fixture(scope="session")
def browser():
    """Without Firefox the test is skipped, or fails if the variable CI is set."""
    with start_firefox() as driver:
        yield Browser(driver)


@pytest.fixture
def checked_kernels():
    """Kernels run as plain Python and trap what would overflow on a board."""
    with using(checked):
        yield


@pytest.fixture
def usb(monkeypatch):
    """What pyserial lists as plugged in: nothing, until a test says otherwise."""
    ports = []
    monkeypatch.setattr("serial.tools.list_ports.comports", lambda: list(ports))
    return ports


@pytest.fixture
def stand_in(micropython, usb, tmp_path, monkeypatch):
    """Makes powered stand-in boards that hold the given files. The test runs beside the scenario `pair.toml`."""
    monkeypatch.chdir(tmp_path)
    Path("pair.toml").write_text(PAIR)
    numbers = count()

    def make(files=(), **options):
        board = stack.enter_context(StandIn(tmp_path / f"board-{next(numbers)}", **{"hurried": True} | options))
        if files:
            with connect(board.port) as connection:
                for path, text in files.items():
                    BoardFiles(connection).write(path, text.encode())
        return board

    with ExitStack() as stack:
        yield make


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def call(line):
        monkeypatch.setattr(sys, "argv", ["sparsemote", *shlex.split(line, comments=True)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, "".join(capsys.readouterr())

    return call


@pytest.fixture
def bare_plans(monkeypatch):
    """Without the four ways, which take most of a small plan's time."""
    monkeypatch.setattr("sparsemote.planning.plan.compare_ways", lambda planner, keys, played: None)
