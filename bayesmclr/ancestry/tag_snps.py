"""Which SNPs the map is built from: common, well called, unlinked, and not tied to the disease."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesmclr.ancestry.long_range_ld import in_long_range_ld
from bayesmclr.ancestry.options import FEWEST_SNPS, Options
from bayesmclr.ancestry.spectrum import Spectrum, tracy_widom_dimensions
from bayesmclr.ancestry.thinning import CHANCE_CHI_SQUARE, locus_axes, r2_with_axes, thin
from bayesmclr.arrays import Bools, Floats, Ints
from bayesmclr.cohort import Cohort
from bayesmclr.genotypes.planes import count_in_groups
from bayesmclr.genotypes.standardised import Standardised, centred_means, evenly, standard_values
from bayesmclr.results import counted

PILOT_PEOPLE = 1000
PILOT_SNPS = 4000
CANDIDATES_PER_TAG = 6
ONE_REGION = 20_000_000
ASSOCIATED_CHI_SQUARE = 20
MEDIAN_CHI_SQUARE = 0.4549


class NoAncestry(Exception):
    """The cohort cannot show ancestry. The message says why."""


@dataclass(frozen=True, eq=False)
class Tags:
    """The chosen SNPs.

    Attributes
    ----------
    rows
        Their positions in the cohort, in map order.
    snps
        Everyone in the cohort at these SNPs, standardised by the pilot sample's frequencies.
    pilot, structure
        The people on whom the choice was made, and their leading principal components.
    neighbours
        Shape (2, pairs): a tag's place in `rows`, and the position in the cohort of a variant next to it.
    """

    rows: Ints
    snps: Standardised
    pilot: Ints
    structure: Floats
    neighbours: Ints
    note: str


def choose_tags(cohort: Cohort, people: Ints, options: Options) -> Tags:
    """Choose tag SNPs on a sample of the unrelated `people`, who are in order of ID."""
    placed = cohort.variants.reset_index(drop=True)[cohort.autosomal]
    _require(len(placed), "autosomal variant")
    placed = placed[cohort.well_typed[placed.index]]
    _require(len(placed), "variant", " that every source typed well")
    if not options.keep_long_range_ld:
        placed = placed[~in_long_range_ld(placed)]
        _require(len(placed), "variant", " outside the MHC and other regions of long-range LD")
    placed = placed.sort_values(["chromosome", "base_pair_location", "variant_id"])

    pilot = _pilot_sample(cohort, people, options.seed)
    genotypes = cohort.genotypes.take_variants(placed.index.to_numpy())
    batches = cohort.samples.iloc[pilot].groupby([cohort.samples["status"].iloc[pilot] == 1, "source"])
    batch, sizes = batches.ngroup().to_numpy(), batches.size()
    counts = count_in_groups(genotypes.take_people(pilot), np.arange(len(placed)), batch, options.threads)
    counts = counts.swapaxes(0, 1)
    pooled = counts.sum(axis=0)
    common = np.abs(centred_means(pooled)) <= 1 - 2 * options.tag_min_maf
    usable = np.flatnonzero(common & _well_called(counts, sizes.to_numpy()[:, None]))
    _require(len(usable), "variant", " that are common and well called")
    affected = np.array([is_affected for is_affected, _ in sizes.index])
    associated = _associated(counts[affected].sum(axis=0)[usable], counts[~affected].sum(axis=0)[usable])
    candidates = evenly(usable[~associated], CANDIDATES_PER_TAG * options.max_tags)

    snps = Standardised(genotypes, standard_values(pooled), options.threads)
    chromosomes = pd.factorize(placed["chromosome"])[0]
    sample = snps.take_people(pilot)

    def thinned(rows: Ints, structure: Floats) -> Ints:
        return rows[thin(sample.take_variants(rows), chromosomes[rows], structure, options)]

    # Structure is first sketched on SNPs thinned without regard to it, so that no LD block passes for it.
    sketch = thinned(evenly(candidates, PILOT_SNPS), np.empty((len(pilot), 0), np.float32))
    if _one_region(placed.iloc[candidates]) and len(sketch) < min(len(candidates), PILOT_SNPS) / 2:
        raise NoAncestry("the variants are linked markers of one region")
    components = Spectrum.of(sample.take_variants(sketch).kernel())
    structure = components.vectors[:, : tracy_widom_dimensions(components)]
    if not options.keep_long_range_ld and (loci := locus_axes(sample.take_variants(sketch), structure)).any():
        r2 = r2_with_axes(sample.take_variants(candidates), structure[:, loci])
        candidates = candidates[r2.max(axis=1) < max(options.tag_r2, CHANCE_CHI_SQUARE / len(pilot))]
        structure = structure[:, ~loci]
        _require(len(candidates), "independent SNP")
    tags = candidates if options.tag_method == "none" else thinned(candidates, structure)
    _require(len(tags), "independent SNP")
    tags = evenly(tags, options.max_tags)

    note = f"The map uses {counted(len(tags), 'tag SNP')} of {len(usable):,} common, well-called variants."
    if associated.any():
        note += f" It leaves out {associated.sum():,} that differ by status far more than the genome does."
    positions = placed.index.to_numpy()
    which, beside = _neighbours(tags, usable[~associated])
    neighbours = np.array([which, positions[beside]])
    return Tags(positions[tags], snps.take_variants(tags), pilot, structure, neighbours, note)


def _neighbours(tags: Ints, usable: Ints) -> tuple[Ints, Ints]:
    """The usable variants on either side of each tag that are not tags, and which tag each is next to."""
    places = np.searchsorted(usable, tags)[:, None] + [-1, 1]
    beside = usable.take(places.astype(np.int64), mode="clip")
    free = ~np.isin(beside, tags)
    return np.nonzero(free)[0], beside[free]


def _require(count: int, noun: str, which: str = "") -> None:
    if count < FEWEST_SNPS:
        raise NoAncestry(f"a map needs {FEWEST_SNPS} or more {noun}s{which}, and the cohort has {count}")


def _pilot_sample(cohort: Cohort, people: Ints, seed: int) -> Ints:
    """Up to `PILOT_PEOPLE`, shared as evenly as they can be over the sources and statuses."""
    order = np.random.default_rng(seed).permutation(len(people))
    turn = cohort.samples.iloc[people[order]].groupby(["source", "status"], dropna=False).cumcount()
    return people[np.sort(order[np.argsort(turn.to_numpy(), kind="stable")[:PILOT_PEOPLE]])]


def _well_called(counts: Ints, sizes: Ints) -> Bools:
    """Variants that no batch misses much more often than its better variants, chance allowed for."""
    missed = (sizes - counts.sum(axis=2)) / sizes
    # Variants that a batch was not typed for say nothing about its usual rate.
    usual = np.array([[np.quantile(rates[rates < 1], 0.25) if rates.min() < 1 else 1] for rates in missed])
    limit = usual + 0.02 + 1 / sizes + 4 * np.sqrt(usual * (1 - usual) / sizes)
    return ((missed <= limit).all(axis=0)) & (missed < 1).any(axis=0)


def _associated(affected: Ints, others: Ints) -> Bools:
    """Variants whose allelic chi-square is extreme even after division by the genome's inflation."""
    first, second = affected.sum(axis=1), others.sum(axis=1)
    variance = (1 - centred_means(affected + others) ** 2) / 2
    chi_square = (centred_means(affected) - centred_means(others)) ** 2 / variance
    chi_square *= first * second / (first + second)
    return chi_square > ASSOCIATED_CHI_SQUARE * max(1, np.median(chi_square) / MEDIAN_CHI_SQUARE)


def _one_region(variants: pd.DataFrame) -> bool:
    positions = variants["base_pair_location"].to_numpy()
    placeholders = np.median(np.diff(positions)) <= 10
    return variants["chromosome"].nunique() == 1 and np.ptp(positions) < ONE_REGION and not placeholders
