"""Where the classical HLA genes lie, in each build of the genome."""

import numpy as np
import pandas as pd

MHC = (28_400_000, 33_600_000)
"""The extended MHC on chromosome 6, wide enough for every build."""
_GRCH38 = {
    "A": (29_942_500, 29_945_900),
    "C": (31_268_700, 31_272_100),
    "B": (31_353_900, 31_357_200),
    "DRA": (32_439_900, 32_445_000),
    "DRB5": (32_517_400, 32_530_300),
    "DRB1": (32_578_800, 32_589_800),
    "DQA1": (32_637_400, 32_643_700),
    "DQB1": (32_659_500, 32_666_700),
    "DPA1": (33_064_600, 33_080_700),
    "DPB1": (33_076_000, 33_089_700),
}
# The builds differ by nearly a constant along the MHC.
SHIFTS = {"NCBI36": 75_750, "GRCh37": -32_220, "GRCh38": 0}


def genes_in(build: str) -> pd.DataFrame:
    """The ``start`` and ``end`` of each ``gene``, to about a kilobase."""
    spans = pd.DataFrame(_GRCH38, index=["start", "end"]).T + SHIFTS[build]
    return spans.rename_axis("gene").reset_index()


def build_of(genes: pd.Series, positions: pd.Series) -> str | None:
    """The build in which most markers lie within their own genes, if any."""
    for build in SHIFTS:
        spans = genes_in(build).set_index("gene").reindex(genes).dropna()
        at = positions[genes.isin(spans.index).to_numpy()].to_numpy()
        if len(at) and np.mean((at > spans["start"] - 3000) & (at < spans["end"] + 3000)) > 0.5:
            return build
    return None
