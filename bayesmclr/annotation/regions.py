"""Stretches of a chromosome: as users write them, and around the loci of a screen."""

import re
from dataclasses import dataclass

import numpy as np

from bayesmclr.annotation.hla_genes import MHC, SHIFTS, genes_in
from bayesmclr.arrays import Ints
from bayesmclr.chromosomes import HUMAN_NUMBERS, chromosome_name
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError

_NUMBER = r"(\d{1,12}(?:\.\d+)?)([km]?)(?:bp?)?"
_REGION = re.compile(rf"(.{{1,100}}):{_NUMBER}(?:-|\u2013|\.\.){_NUMBER}", re.IGNORECASE)
_UNITS = {"": 1, "k": 1000, "m": 1_000_000}


@dataclass(frozen=True)
class Region:
    """The positions from `start` to `end`, both included."""

    chromosome: str
    start: int
    end: int

    @classmethod
    def parse(cls, text: str) -> "Region":
        """Read ``CHR:FROM-TO``.

        Examples
        --------
        >>> Region.parse("6:32.4M-32.9M") == Region.parse("chr6:32,400,000-32,900,000")
        True
        """
        if not (match := _REGION.fullmatch(re.sub(r"(?<=\d)[,_](?=\d{3}[^:]*$)|\s", "", str(text)))):
            raise InputError(
                f"The region {text!r} is not of the form CHR:FROM-TO. Write it as 6:32.4M-32.9M or "
                "chr6:32,400,000-32,900,000."
            )
        chromosome, start, start_unit, end, end_unit = match.groups()
        if not start_unit and start != "1" and float(start) <= float(end):  # 32.4-32.9M, but not 1-5M
            start_unit = end_unit
        first, last = (
            round(float(n) * _UNITS[unit.lower()]) for n, unit in [(start, start_unit), (end, end_unit)]
        )
        if first > last:
            raise InputError(
                f"The region {text!r} starts at {first:,}, after its end at {last:,}. Swap them."
            )
        name = chromosome_name(chromosome)
        return cls(HUMAN_NUMBERS.get(name, name), first, last)

    def __str__(self) -> str:
        return f"{self.chromosome}:{self.start:,}-{self.end:,}"

    @property
    def touches_mhc(self) -> bool:
        """Whether it overlaps the MHC."""
        return self.chromosome == "6" and self.start <= MHC[1] and self.end >= MHC[0]

    def variants(self, cohort: Cohort) -> Ints:
        """The positions in `cohort` of the variants within it, along the chromosome."""
        place = cohort.variants["base_pair_location"].to_numpy()
        here = (cohort.variants["chromosome"] == self.chromosome).to_numpy()
        inside = np.flatnonzero(here & (place >= self.start) & (place <= self.end))
        return inside[np.argsort(place[inside], kind="stable")]

    def other_build(self, build: str | None) -> str:
        """A sentence, if the region holds an HLA gene in another build but none in `build`."""
        if build is None or not self.touches_mhc:
            return ""
        held = {name: genes_in(name).query(f"start <= {self.end} and end >= {self.start}") for name in SHIFTS}
        likeliest = max(held, key=lambda name: len(held[name]))
        if len(held[build]) or held[likeliest].empty:
            return ""
        shift = SHIFTS[build] - SHIFTS[likeliest]
        return (
            f"The genotypes are in {build}, where {self} holds no classical HLA gene. In {likeliest} it "
            f"holds HLA-{held[likeliest]['gene'].iloc[0]}: if it is in that build's coordinates, use "
            f"{Region('6', self.start + shift, self.end + shift)}."
        )

    def why_empty(self, cohort: Cohort, build: str | None) -> InputError:
        """The error for a region that holds no variant."""
        dropped, variants = cohort.excluded_variants, cohort.variants
        dropped = dropped[dropped["chromosome"] == self.chromosome]
        reasons = dropped.loc[dropped["base_pair_location"].between(self.start, self.end), "reason"]
        places = variants.loc[variants["chromosome"] == self.chromosome, "base_pair_location"]
        if len(reasons):
            cause = f"Filters excluded all {len(reasons):,} (most often: {reasons.mode()[0]}). Relax them."
        elif places.empty:
            known = ", ".join(variants["chromosome"].unique()[:30])
            cause = f"The genotypes have none on chromosome {self.chromosome}, only on: {known}."
        else:
            nearest = places.iloc[np.abs(places.to_numpy() - (self.start + self.end) / 2).argmin()]
            cause = self.other_build(build) or (
                f"On chromosome {self.chromosome} the genotypes run from {places.min():,} to "
                f"{places.max():,}, and the nearest is at {nearest:,}. The region may be in another genome "
                "build's coordinates"
                + (f" (the genotypes are in {build})" if build else "")
                + ", or lack its unit, such as M."
            )
        return InputError(f"The region {self} holds no variant. {cause}")
