"""Reading enough of the genome to learn the sources' small offsets."""

from typing import TYPE_CHECKING

import numpy as np
from threadpoolctl import threadpool_limits

from bayesmclr.likelihood.sources.errors import FEWEST_VARIANTS, SourceError, learn, shows_offsets
from bayesmclr.likelihood.sources.measuring import Measurements
from bayesmclr.runtime.parallel import map_blocks, split

if TYPE_CHECKING:
    from bayesmclr.likelihood.contrasts import Contrasts

FIRST_LOOK, FULL_LOOK = 8192, 50_000
"""Clean data stop at the first of these numbers of variants."""


def survey(contrasts: "Contrasts", threads: int | None) -> tuple[SourceError, ...]:
    """The errors of an autosomal design's sources, from variants taken evenly along the genome."""
    names = [source.name for source in contrasts.layouts[0].sources]
    if not names or len(variants := contrasts.along_genome[0]) < FEWEST_VARIANTS:
        return ()

    def look(most: int) -> Measurements:
        chosen = variants[np.unique(np.linspace(0, len(variants) - 1, min(most, len(variants))).astype(int))]
        return Measurements.joined([*map_blocks(contrasts.measure, split(chosen, 2048), threads=threads)])

    found = look(FIRST_LOOK)
    if len(variants) > FIRST_LOOK and shows_offsets(names, found):
        found = look(FULL_LOOK)
    with threadpool_limits(1):
        return learn(names, found)
