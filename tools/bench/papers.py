"""Which of a paper's claims hold: python -m tools.bench.papers consensus|selection [READINGS]"""

import sys
from typing import Any, cast

import sparsemote
from tools.bench.figures import Row, credits_of, record

if __name__ == "__main__":
    paper, *readings = sys.argv[1:]
    study = sparsemote.reproduce(cast(Any, paper), readings=readings[0] if readings else None)
    rows: list[Row] = [
        {"claim": claim.paper, "we measured": claim.ours, "verdict": claim.verdict} for claim in study.claims
    ]
    method = (
        f"These are the verdicts of `sparsemote reproduce {paper}`. [The two papers](papers.md) explains the study."
    )
    record(f"paper-{paper}", "The papers", f"The {paper} paper", method, rows, credits=credits_of(readings))
