"""One spelling for chromosomes, alleles and variant IDs, whatever the file used."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesmclr.arrays import Array, Ints
from bayesmclr.chromosomes import HUMAN_NUMBERS, chromosome_name, too_many_for_a_human
from bayesmclr.errors import InputError
from bayesmclr.io.text import as_series
from bayesmclr.results import counted


class Build(NamedTuple):
    """Where the pseudo-autosomal regions lie on a build's X chromosome."""

    par1_end: int
    par2_start: int
    length: int


BUILDS = {
    "NCBI36": Build(2_709_521, 154_584_237, 154_913_754),
    "GRCh37": Build(2_699_520, 154_931_044, 155_270_560),
    "GRCh38": Build(2_781_479, 155_701_383, 156_040_895),
}
NOT_HUMAN = "other"
_PASSED = r"(?:(?:PASS|GENOTYPED|GENOTYPED_ONLY|\.);?)*"
"""FILTER values that are no failure. Minimac marks the sites that were on the array in that column."""


def parse_positions(text: pa.Array | pa.ChunkedArray, path: Path) -> Ints:
    """Base-pair positions. R writes some as ``1e+05``, so they are read as floats."""
    try:
        positions = text.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        positions = pd.to_numeric(as_series(text).replace(["NA", "."], "0"), errors="coerce").to_numpy(float)
    if len(wrong := np.flatnonzero(~(np.abs(positions) < 2**35) | (positions != np.rint(positions)))):
        raise InputError(
            f"{path.name}: variant {wrong[0] + 1:,} has the position {text[wrong[0]].as_py()!r}. "
            "Write a whole number of base pairs, or 0 if it is unknown."
        )
    return positions.astype(np.int64)


def normalise_variants(raw: pd.DataFrame, build: str | None) -> tuple[pd.DataFrame, list[str]]:
    """Give a table with the columns of `Cohort.variants` the spellings that `Cohort` promises.

    Returns the table, and notes on what was assumed.
    """
    position = raw["base_pair_location"].to_numpy().clip(min=0)
    chromosome, notes = _chromosomes(raw["chromosome"], position, build)
    alleles = {
        column: raw[column].mask(raw[column] == ".", "0") if (raw[column] == ".").any() else raw[column]
        for column in ("effect_allele", "other_allele")
    }
    variants = raw.assign(chromosome=chromosome, base_pair_location=position, **alleles)
    if "filter" in variants:
        verdicts = variants.pop("filter").fillna("")
        if (failed := ~verdicts.str.fullmatch(_PASSED)).any():
            variants["filter"] = verdicts.where(failed, "")
            notes.append(f"{counted(int(failed.sum()), 'variant')} failed FILTER. QC excludes such variants.")
    ids = unique_ids(variants)
    if renamed := int((ids != raw["variant_id"]).sum()):
        notes.append(f"{counted(renamed, 'variant')} with a missing or repeated ID got a unique one.")
    return variants.assign(variant_id=ids), notes


def _chromosomes(spelled: pd.Series, position: Ints, build: str | None) -> tuple[pd.Series, list[str]]:
    codes, spellings = pd.factorize(spelled)
    names = np.array([*map(chromosome_name, spellings), "XY"], dtype=object)
    notes = []
    if build == NOT_HUMAN or (build is None and _cannot_be_human(names, codes, position)):
        notes.append("The genome is taken as not human: every numbered chromosome is an autosome.")
    else:
        names = np.array([HUMAN_NUMBERS.get(name, name) for name in names], dtype=object)
        # A file that labels its pseudo-autosomal variants is taken at its word.
        if "X" in names and "XY" not in names[:-1]:
            on_x = np.flatnonzero((names == "X")[codes] & (position > 0))
            in_par, basis = _pseudo_autosomal(position[on_x], build)
            codes[on_x[in_par]] = len(names) - 1
            if in_par.any():
                notes.append(
                    f"{counted(int(in_par.sum()), 'X variant')} became XY (pseudo-autosomal), {basis}."
                )
    return as_series(pa.array(names, pa.large_string()).take(codes)).set_axis(spelled.index), notes


def _cannot_be_human(names: Array, codes: Ints, position: Ints) -> bool:
    """Whether a chromosome is numbered above 26, or 25 and 26 reach where human XY and MT do not."""
    if too_many_for_a_human(names):
        return True
    for name, start, end in [("25", 3e6, 80e6), ("26", 2e4, np.inf)]:
        if name in names:
            places = position[(names == name)[codes]]
            if ((places > start) & (places < end)).sum() > max(100, len(places) / 2):
                return True
    return False


def _pseudo_autosomal(position: Ints, build: str | None) -> tuple[Array, str]:
    """Which X positions are pseudo-autosomal, and on what grounds."""
    last = position.max(initial=0)
    if build is None:
        # Small positions alone are a placeholder map, and a longer X is another species'.
        if not BUILDS["GRCh38"].par1_end < last <= BUILDS["GRCh38"].length:
            return np.zeros(len(position), dtype=bool), ""
        if last <= BUILDS["NCBI36"].length:
            return position <= BUILDS["GRCh37"].par1_end, "by the bounds that all builds share"
    name = build or ("GRCh37" if last <= BUILDS["GRCh37"].length else "GRCh38")
    basis = f"by the bounds of {name}" + ("" if build else ", which the last X position suggests")
    return (position <= BUILDS[name].par1_end) | (position >= BUILDS[name].par2_start), basis


def build_of(contig_lengths: Iterable[int]) -> str | None:
    """The build whose X chromosome has one of these lengths."""
    lengths = set(contig_lengths)
    return next((name for name, build in BUILDS.items() if build.length in lengths), None)


def _place_ids(variants: pd.DataFrame) -> pd.Series:
    place = as_series(pa.array(variants["base_pair_location"]).cast(pa.large_string()), variants.index)
    return (
        variants["chromosome"]
        + ":"
        + place
        + ":"
        + variants["other_allele"]
        + ":"
        + variants["effect_allele"]
    )


def has_made_id(variants: pd.DataFrame) -> pd.Series:
    """Which variants are named only by their place and alleles."""
    if not variants["variant_id"].str.contains(":", regex=False).any():
        return pd.Series(False, variants.index)
    return variants["variant_id"] == _place_ids(variants)


def unique_ids(variants: pd.DataFrame) -> pd.Series:
    """IDs that are unique: ``CHROM:POS:OTHER:EFFECT`` for a missing one, and after a repeated one."""
    ids = variants["variant_id"]
    if (missing := ids.isin([".", ""])).any():
        ids = ids.mask(missing, _place_ids(variants))
    if len(pc.unique(pa.array(ids))) == len(ids):
        return ids
    repeated = ids.duplicated(keep=False) & ~missing
    ids = ids.mask(repeated, ids[repeated] + ":" + _place_ids(variants[repeated]))
    while (again := ids.duplicated()).any():
        ids = ids.mask(again, ids[again] + "#" + (ids[again].groupby(ids[again]).cumcount() + 2).astype(str))
    return ids
