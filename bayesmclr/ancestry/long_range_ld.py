"""Regions of the human genome where linkage disequilibrium reaches further than any thinning window."""

import numpy as np
import pandas as pd

from bayesmclr.arrays import Bools

# Chromosome, then first and last megabase, after Price et al. (2008), with the 17q21 inversion added.
# Each span covers its region in NCBI36, GRCh37 and GRCh38 alike, so the build need not be known.
REGIONS = (
    ("1", 47.5, 52.1),
    ("2", 85.7, 100.6),
    ("2", 133.7, 138.0),
    ("2", 182.1, 190.0),
    ("3", 47.4, 50.0),
    ("3", 83.3, 87.0),
    ("3", 88.8, 97.5),
    ("5", 44.4, 51.2),
    ("5", 97.9, 101.2),
    ("5", 128.9, 132.7),
    ("5", 135.4, 139.2),
    ("6", 25.0, 35.0),
    ("6", 56.8, 64.0),
    ("6", 139.6, 142.5),
    ("7", 54.9, 67.1),
    ("8", 7.0, 13.0),
    ("8", 42.8, 50.0),
    ("8", 110.9, 115.0),
    ("10", 36.6, 43.7),
    ("11", 46.0, 57.5),
    ("11", 87.5, 91.2),
    ("12", 32.9, 41.8),
    ("12", 109.5, 113.6),
    ("17", 40.8, 46.9),
    ("20", 32.0, 36.5),
)


def in_long_range_ld(variants: pd.DataFrame) -> Bools:
    """Which variants lie in one of `REGIONS`."""
    codes, names = pd.factorize(variants["chromosome"])
    megabases = variants["base_pair_location"].to_numpy() / 1e6
    inside = np.zeros(len(variants), dtype=bool)
    for chromosome, first, last in REGIONS:
        if chromosome in names:
            inside |= (codes == names.get_loc(chromosome)) & (megabases >= first) & (megabases <= last)
    return inside
