"""Which regions are fine-mapped."""

import numpy as np

from bayesmclr.annotation.regions import Region
from bayesmclr.assoc.scan import Scan

FLANK = 250_000


def loci_of(scan: Scan) -> list[tuple[Region, int]]:
    """A region around each locus's hits, with its lead's position, best first. Overlapping ones merge."""
    loci = scan.loci.assign(rank=np.arange(len(scan.loci))).sort_values(["chromosome", "start"])
    merged: list[tuple[Region, tuple[int, int]]] = []
    for locus in loci.itertuples():
        region = Region(locus.chromosome, max(int(locus.start) - FLANK, 0), int(locus.end) + FLANK)
        lead = (locus.rank, int(locus.base_pair_location))
        if merged and (last := merged[-1][0]).chromosome == region.chromosome and last.end >= region.start:
            merged[-1] = (
                Region(last.chromosome, last.start, max(last.end, region.end)),
                min(lead, merged[-1][1]),
            )
        else:
            merged.append((region, lead))
    return [(region, lead[1]) for region, lead in sorted(merged, key=lambda item: item[1])]
