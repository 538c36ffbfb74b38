"""Half a year of tools/endurance.py, as a table: python -m tools.bench.endurance [SEED]"""

from pathlib import Path
from tempfile import TemporaryDirectory

from tools.bench.figures import record
from tools.bench.measure import fresh_seed
from tools.endurance import endure

DAYS = 180

if __name__ == "__main__":
    seed = fresh_seed()
    with TemporaryDirectory() as folder:
        found = endure(DAYS, seed, Path(folder))
    row = {
        "readings that came in their round": f"{found.arrived:.3%} of {found.asked:,}",
        "longest silence": f"{found.longest_silence_h:.1f} h",
        "mAh a day": found.usual_mah,
        "times that, without the sink": found.without_sink,
    }
    method = """The flashed firmware runs under CPython against the live sink, in virtual time. Clocks are 1% off, 5% of
        the packets are lost, boards brown out, and the sink is away for a week."""
    record("faults-endurance", "Faults", "Six months of lora-thirty", method, [row], seed=seed)
