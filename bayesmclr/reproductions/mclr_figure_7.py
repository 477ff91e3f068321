"""Crossett et al., Figure 7: 19 diabetes trios in the HLA region, with more and more borrowed controls."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayesmclr.cohort import Cohort
from bayesmclr.genotypes import Genotypes, Store
from bayesmclr.genotypes.packing import pack
from bayesmclr.io import read
from bayesmclr.matching import match
from bayesmclr.plots.style import GREY, VERMILION
from bayesmclr.reproductions.analyses import DEFAULT, RECIPE, log_p, recipe_log_p, unlinked_map
from bayesmclr.reproductions.result import Reproduction, side_by_side
from bayesmclr.reproductions.settings import PAPER_SNPS, Settings
from bayesmclr.simulation import simulate, simulate_from_haplotypes
from bayesmclr.strata import Strata

TRIOS, CONTROLS = 19, 2000
RISKS = {"HLA_DQB1_03:02": 6.0, "HLA_DQB1_02:01": 3.5, "HLA_DQB1_06:02": 0.1}
"""Our assumption: the two predisposing alleles and the protective one, at effects of a plausible size."""
DQB1, CLASS_II = 32_631_061, (32_300_000, 33_100_000)
ALL, ALONE = "(A) all controls", "(D) trios only"
CLOSEST = {ALL: None, "(B) 1:10": 10, "(C) 1:5": 5}
DIFFERENCES = (
    "The diabetes genotypes are not public, so the disease is simulated, with relative risks of our "
    "choosing: 6 for the DQB1 allele 03:02, 3.5 for 02:01 and 0.1 for 06:02. The gain in orders of magnitude "
    "grows with those risks and with how well the SNPs tag them, so only its ordering can be compared with "
    "the paper's. The paper has one study, and 19 trios vary widely: we give medians, and draw the first "
    "study with the recipe. With all controls the strata are so lopsided that the recipe's chi-square tails "
    "overstate the evidence; the default's saddlepoint p-values do not. The strata come from a simulated "
    "cline, with the controls as the base and the probands projected. HLA does not vary along it."
)


def run(settings: Settings) -> Reproduction:
    """Match once, then test many studies drawn from the same haplotypes."""
    studies, threads = settings.pick(quick=3, paper=40), settings.threads
    reference, origin = _reference(settings)
    designs = _strata(settings)
    is_snp = ~reference.variants["variant_id"].str.match("(HLA|AA|SNP|SNPS|INS)_").to_numpy()
    scans = []
    for study in range(studies):
        cohort = simulate_from_haplotypes(
            reference,
            trios=TRIOS,
            cases=0,
            controls=CONTROLS,
            effects={allele: np.log(risk) for allele, risk in RISKS.items()},
            seed=settings.seed_of(7, 1, study),
            threads=threads,
        ).cohort.exclude_variants(~is_snp, "not a SNP")
        for design, strata in designs.items():
            scan = {"study": study, "design": design, "position": cohort.variants["base_pair_location"].array}
            scan[RECIPE] = recipe_log_p(cohort, strata, threads)
            scan[DEFAULT] = log_p(cohort, strata, threads=threads)
            scans.append(pd.DataFrame(scan))
    values = pd.concat(scans, ignore_index=True)

    best = values.groupby(["design", "study"])[[RECIPE, DEFAULT]].max()
    controls = designs[ALL].shapes()["controls"]
    rows = [("Controls in a stratum", "19 to 359", f"{controls.min()} to {controls.max()}")]
    for design, paper in {"(B) 1:10": "over 1", ALL: "well over 2"}.items():
        gains = (best.loc[design] - best.loc[ALONE]).quantile([0.5, 0.25, 0.75])
        for method in (RECIPE, DEFAULT):
            rows.append(
                (
                    f"{method}: orders of magnitude by which {design} betters the trios' best p",
                    paper if method == RECIPE else "not in the paper",
                    "{:.1f} (quartiles {:.1f}, {:.1f})".format(*gains[method]),
                )
            )
    leads = values.loc[values[values["design"] == ALL].groupby("study")[RECIPE].idxmax(), "position"]
    rows.append(
        ("Best SNP's distance from HLA-DQB1", "near", f"{(leads - DQB1).abs().median() / 1000:.0f} kb")
    )
    source = (
        f"{origin} {studies} studies of {TRIOS} trios and {CONTROLS:,} controls, at {is_snp.sum():,} SNPs."
    )
    title = "mCLR, Figure 7: type 1 diabetes and HLA"
    return Reproduction(title, source, side_by_side(rows), DIFFERENCES, values[values["study"] == 0], draw, 4)


def _strata(settings: Settings) -> dict[str, Strata]:
    seed, threads = settings.seed_of(7, 0), settings.threads
    cohort = simulate(
        trios=TRIOS,
        cases=0,
        controls=CONTROLS,
        variants=settings.pick(quick=3000, paper=PAPER_SNPS),
        fst=0.005,
        structure="cline",
        affected_shares=(1, 1, 1),
        control_shares=(1, 1, 1),
        seed=seed,
        threads=threads,
    ).cohort
    ancestry = unlinked_map(cohort, base="controls", outlier_sd=None, seed=seed, threads=threads)
    matched: dict[str, Strata] = {
        design: match(cohort, ancestry, caliper=None, closest_controls=closest, seed=seed, threads=threads)
        for design, closest in CLOSEST.items()
    }
    return matched | {ALONE: Strata.from_trios(cohort)}


def _reference(settings: Settings) -> tuple[Cohort, str]:
    if (path := settings.real("hla")) is None:
        return _mosaics(settings.seed_of(7, 2)), "Simulated, on invented haplotypes that bear HLA names:"
    panel = read(path, threads=settings.threads)
    outside = ~panel.variants["base_pair_location"].between(*CLASS_II).to_numpy()
    origin = f"Simulated, on the real HLA class II haplotypes of {len(panel.samples)} HapMap CEU people"
    return panel.exclude_variants(outside, "not class II"), f"{origin} (de Bakker et al. 2006):"


def _mosaics(seed: int, people: int = 100, snps: int = 400, founders: int = 8) -> Cohort:
    """Haplotypes that switch now and then between a few founders', each with its own allele of DQB1."""
    rng = np.random.default_rng(seed)
    positions = np.linspace(*CLASS_II, snps).astype(int)
    stretch = (rng.random((snps, 2 * people)) < 3 / snps).cumsum(axis=0)
    founder = np.take_along_axis(rng.integers(founders, size=stretch.shape), stretch, axis=0)
    alleles = np.take_along_axis(rng.random((snps, founders)) < 0.3, founder, axis=1)
    types = founder[np.searchsorted(positions, DQB1)] == np.arange(len(RISKS))[:, None]
    first, second = np.hsplit(np.vstack([alleles, types]).astype(np.int8), 2)
    variants = {
        "variant_id": [*(f"snp{number + 1}" for number in range(snps)), *RISKS],
        "chromosome": "6",
        "base_pair_location": [*positions, *[DQB1] * len(RISKS)],
    }
    listed = Cohort.from_arrays(first + second, pd.DataFrame({"IID": range(people)}), pd.DataFrame(variants))
    phased = Store(people, pack(first + second), phase=pack(first))
    return Cohort(listed.samples, listed.variants, Genotypes.from_stores(phased))


def draw(values: pd.DataFrame, panels: list[Axes]) -> None:
    """The recipe's p-values under each design, with the two best SNPs of (A) marked throughout."""
    leads = values[values["design"] == ALL].reset_index().nlargest(2, RECIPE).index
    for ax, (design, scan) in zip(panels, values.groupby("design"), strict=True):
        points = np.column_stack([scan["position"] / 1e6, scan[RECIPE]])
        ax.axvline(DQB1 / 1e6, color=GREY, linewidth=0.8, linestyle=":")
        ax.scatter(points[:, 0], points[:, 1], s=5, color=GREY, linewidths=0)
        for lead, marker in zip(leads, "D^", strict=True):
            ax.plot(*points[lead], marker, color=VERMILION, fillstyle="none")
        ax.set(title=design, xlabel="Chromosome 6 (Mb)", ylim=(0, 1.08 * values[RECIPE].max()))
    panels[0].set_ylabel("-log10 p")
