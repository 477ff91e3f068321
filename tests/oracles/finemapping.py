"""Fine-mapping by its definition, simulated disease on real genotypes, and SuSiE beside it."""

import os
import shutil
import subprocess
from itertools import combinations, product

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import logsumexp

import bayesmclr as bm

RSCRIPT = os.environ.get("RSCRIPT", "Rscript")


def log_likelihood(risks):
    """Of log risks with the axes (..., sets, members), where the first member is the case."""
    return (risks[..., 0] - logsumexp(risks, axis=-1)).sum(axis=-1)


def log_evidence(x, scale, points=5):
    """The likelihood of x (markers, sets, members) integrated over normal effects, by adaptive quadrature."""
    if not len(x):
        return log_likelihood(np.zeros(x.shape[1:]))

    def joint(beta):
        prior = -((beta / scale) ** 2).sum(axis=-1) / 2 - len(x) * np.log(scale * np.sqrt(2 * np.pi))
        return log_likelihood(np.tensordot(beta, x, 1)) + prior

    def chances(beta):
        risks = np.exp(np.tensordot(beta, x, 1))
        chance = risks / risks.sum(axis=1, keepdims=True)
        return chance, x - (chance * x).sum(axis=2, keepdims=True)

    def slope(beta):
        return beta / scale**2 - chances(beta)[1][..., 0].sum(axis=1)

    mode = minimize(lambda beta: -joint(beta), np.zeros(len(x)), jac=slope).x
    chance, centred = chances(mode)
    information = np.einsum("isr,jsr,sr->ij", centred, centred, chance) + np.eye(len(x)) / scale**2
    root = np.linalg.cholesky(np.linalg.inv(information))
    nodes, weights = np.polynomial.hermite_e.hermegauss(points)
    grid = np.array([*product(range(points), repeat=len(x))])
    terms = joint(mode + nodes[grid] @ root.T) + (nodes[grid] ** 2 / 2 + np.log(weights[grid])).sum(axis=1)
    return logsumexp(terms) + np.log(np.diag(root)).sum()


def enumerate_configurations(x, sizes, scales, scale_prior, weights=None):
    """Inclusion probabilities and the posterior of the size, over every configuration."""
    weights = np.ones(len(x)) if weights is None else np.asarray(weights)
    configurations, logs = [], []
    for size, size_prior in enumerate(sizes):
        chosen = [list(members) for members in combinations(range(len(x)), size)]
        prior = np.array([weights[members].prod() for members in chosen])
        for members, share in zip(chosen, prior / prior.sum(), strict=True):
            evidence = logsumexp([log_evidence(x[members], scale) for scale in scales], b=scale_prior)
            configurations.append(np.isin(np.arange(len(x)), members))
            logs.append(evidence + np.log(size_prior * share))
    posterior, included = np.exp(logs - logsumexp(logs)), np.array(configurations)
    return posterior @ included, np.bincount(included.sum(axis=1), posterior)


def matched_study(genotypes, log_risks, groups, rng, sets=2000, controls=2, variants=None):
    """Draw 1:m sets from a pool of people, within groups: cases in proportion to their risk."""
    cases = rng.choice(len(groups), sets, p=np.exp(log_risks - logsumexp(log_risks)))
    people = np.repeat(cases[:, None], 1 + controls, axis=1)
    for group in np.unique(groups):
        here = groups[cases] == group
        people[here, 1:] = rng.choice(np.flatnonzero(groups == group), (here.sum(), controls))
    samples = pd.DataFrame(
        {"IID": [f"p{k:06d}" for k in range(people.size)], "status": np.tile([1] + [0] * controls, sets)}
    )
    cohort = bm.Cohort.from_arrays(genotypes.take(people.ravel(), axis=1), samples, variants)
    labels = np.repeat(np.arange(sets), 1 + controls).astype(str)
    table = cohort.samples[["FID", "IID"]].assign(
        stratum=labels, role=np.where(samples["status"], "case", "control")
    )
    return cohort, bm.Strata(table), people


def linked_haplotypes(markers, count, rng, founders=12, switch=0.03):
    """Shape (markers, count): mosaics of a few founders, which gives strong LD."""
    ancestors = rng.random((markers, founders)) < rng.uniform(0.2, 0.8, (markers, 1))
    segment = np.cumsum(rng.random((markers, count)) < switch, axis=0)
    source = np.take_along_axis(rng.integers(founders, size=(markers + 1, count)), segment, axis=0)
    copied = np.take_along_axis(ancestors, source, axis=1)
    return (copied ^ (rng.random((markers, count)) < 0.01)).astype(np.int8)


SUSIE = r"""
suppressMessages(library(susieR))
arguments <- commandArgs(TRUE); markers <- as.integer(arguments[1]); people <- as.integer(arguments[2])
for (path in arguments[-(1:2)]) {
  numbers <- readBin(path, "double", markers * (markers + 1), size = 4)
  z <- numbers[1:markers]; R <- matrix(numbers[-(1:markers)], markers)
  seconds <- system.time(fit <- suppressMessages(suppressWarnings(susie_rss(z, R, n = people, L = 10))))
  cat(sum(seconds[1:2]), sapply(fit$sets$cs, function(set) paste(set - 1, collapse = ",")), "\n")
}
"""


def write_for_susie(x, path):
    """Write the matched score statistics of x (markers, sets, members), and their in-sample correlations."""
    centred = x.astype(np.float32) - x.mean(axis=2, keepdims=True, dtype=np.float32)
    flat = centred.reshape(len(x), -1)
    gram = flat @ flat.T
    spread = np.sqrt(np.maximum(np.diag(gram), 1e-9))
    z = centred[..., 0].sum(axis=1) / spread * np.sqrt(x.shape[2])
    correlations = gram / np.outer(spread, spread)
    np.fill_diagonal(correlations, 1)
    np.r_[z, correlations.ravel()].astype(np.float32).tofile(path)


def susie(paths, markers, people):
    """The CPU seconds and the credible sets of susie_rss for each file."""
    command = [RSCRIPT, "-", str(markers), str(people), *map(str, paths)]
    lines = subprocess.run(
        command, input=SUSIE, capture_output=True, text=True, check=True
    ).stdout.splitlines()
    fields = [line.split() for line in lines]
    return [(float(seconds), [np.array(s.split(","), int) for s in sets]) for seconds, *sets in fields]


def has_susie():
    """Whether `RSCRIPT` can load susieR."""
    command = [RSCRIPT, "-e", "library(susieR)"]
    return bool(shutil.which(RSCRIPT)) and not subprocess.run(command, capture_output=True).returncode


def mhc_regions(data, markers=1400):
    """SNPs, alleles and residues around three HLA loci: (minor allele counts, variants) by name.

    The people are the Europeans of 1000 Genomes who are typed at every gene.
    """
    cohort = bm.read(data / "hla_1kg" / "hla_1kg.bed")
    european = (pd.read_csv(data / "hla_1kg" / "samples.tsv", sep="\t")["region"] == "EUR").to_numpy()
    calls = cohort.genotypes.calls(np.arange(len(cohort.variants)))
    calls = calls[:, european & ((calls < 0).sum(axis=0) < 10)]
    frequency = calls.mean(axis=1) / 2
    usable = np.flatnonzero((calls >= 0).all(axis=1) & (np.minimum(frequency, 1 - frequency) >= 0.01))
    minor = np.where(frequency[:, None] > 0.5, 2 - calls, calls)
    place, regions = cohort.variants["base_pair_location"].to_numpy()[usable], {}
    for name, middle in {"A": 30.02e6, "B and C": 31.39e6, "class II": 32.7e6}.items():
        near = np.sort(usable[np.argsort(np.abs(place - middle), kind="stable")[:markers]])
        variants = cohort.variants.iloc[near].assign(effect_allele="P", other_allele="A")
        # An HLA marker counts presence, so one whose minor allele is absence says so.
        variants.loc[frequency[near] > 0.5, ["effect_allele", "other_allele"]] = ["A", "P"]
        regions[name] = minor[near], variants
    return regions


def mhc_study(genotypes, variants, odds_ratios, seed):
    """2,000 sets of 1:2, with causal variants of frequency 5% or more: cohort, strata, causal, genotypes."""
    rng = np.random.default_rng(seed)
    causal = rng.choice(np.flatnonzero(genotypes.mean(axis=1) >= 0.1), len(odds_ratios), replace=False)
    risks, groups = np.log(odds_ratios) @ genotypes[causal], np.zeros(genotypes.shape[1])
    cohort, strata, people = matched_study(genotypes, risks, groups, rng, variants=variants)
    return cohort, strata, causal, genotypes.take(people, axis=1)


def protein_alignment(proteins, leader):
    """The text of a ``*_prot.txt`` file for aligned sequences by allele, with `leader` columns before 1."""
    padding, reference = -leader % 10, next(iter(proteins.values()))
    lines = ["# file: made_up_prot.txt", ""]
    for start in range(0, padding + len(reference), 30):
        ruler = f" {'Prot':<18}{start - padding - leader}"
        if 0 <= (one := padding + leader - start) < 30:
            ruler = ruler.ljust(19 + one // 10 * 11) + "1"
        lines += [ruler, " " * 19 + "|"]
        for name, protein in proteins.items():
            same = [
                a == b != "." and protein is not reference for a, b in zip(protein, reference, strict=False)
            ]
            shown = " " * padding + "".join(np.where(same, "-", [*protein]))
            lines.append(f" {name:<18}" + " ".join(shown[k : k + 10] for k in range(start, start + 30, 10)))
        lines.append("")
    return "\n".join([*lines, "Terms of use follow."])
