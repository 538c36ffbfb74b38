"""Which of a paper's claims hold: python -m tools.bench.papers consensus|selection [READINGS]"""

import sys
from typing import Any, cast

import sparsemote
from tools.bench.figures import Row, credits_of, record

if __name__ == "__main__":
    paper, *readings = sys.argv[1:]
    study = sparsemote.reproduce(cast(Any, paper), readings=readings[0] if readings else None)
    rows: list[Row] = [{"claim": claim.paper, "verdict": claim.verdict} for claim in study.claims]
    for claim in study.claims:
        print(claim)
    method = f"`sparsemote reproduce {paper}` judges each claim, and its report gives the measurements."
    record(f"paper-{paper}", "The papers", f"The {paper} paper", method, rows, credits=credits_of(readings))
