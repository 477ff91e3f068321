"""Does matching on the eigenmap remove stratification? Lambda is always that of variants it never saw."""

import numpy as np
import pandas as pd
import pytest

import bayesmclr as bm
from bayesmclr.ancestry import basis
from bayesmclr.cohort import Cohort
from tests.ancestry.studies import cohort_of, populations, separation, tag_rows
from tests.oracles import ancestry as oracle

TARGET = (0.97, 1.03)  # for lambda after matching


def inflation(cohort, seen, **options):
    """Lambda without and with matching, and the share of people in the strata."""
    ancestry = bm.eigenmap(cohort.exclude_variants(~seen, "held out"), **options)
    strata = bm.match(cohort, ancestry)
    unseen = cohort.exclude_variants(seen, "on the map")
    people = cohort.roles["matchable"].to_numpy()
    calls = np.ma.masked_less(unseen.genotypes.take_people(people).calls(np.arange((~seen).sum())), 0)
    status = cohort.samples["status"].to_numpy()[people]
    x = (calls.astype(np.float32) - calls.mean(axis=1, keepdims=True).astype(np.float32)).filled(0)
    pooled = (x @ (status - status.mean())) ** 2 / ((x**2).sum(axis=1) * status.var())
    return (
        np.mean(pooled),
        np.nanmean(bm.screen(unseen, strata).table["z"] ** 2),
        len(strata.table) / len(status),
    )


def check(label, runs, least_unmatched):
    unmatched, matched, kept = np.mean(runs, axis=0)
    span = f"{min(run[1] for run in runs):.3f} to {max(run[1] for run in runs):.3f}"
    print(f"\n{label}: lambda {unmatched:.2f} unmatched, {matched:.3f} matched ({span}); {kept:.0%} kept")
    assert unmatched > least_unmatched
    assert TARGET[0] < matched < TARGET[1]
    assert kept > 0.7


@pytest.mark.realdata
@pytest.mark.parametrize("base", ["auto", "controls"])
@pytest.mark.parametrize("name", ["hapmap3_founders", "1kg_phase1"])
def test_status_driven_by_population(data, name, base):
    panel = bm.read(data / name / f"{name}.bed")
    labels = panel.samples.merge(pd.read_csv(data / name / "samples.tsv", sep="\t", dtype=str), on="IID")
    home, names = pd.factorize(labels["population"], sort=True)
    runs = []
    for seed in range(12):  # One run varies by about 0.03, even when matched on the true labels.
        rng = np.random.default_rng(seed)
        risk = rng.permutation(np.linspace(0.1, 0.6, len(names)))
        samples = panel.samples.assign(status=(rng.random(len(home)) < risk[home]).astype(float))
        seen = (np.arange(len(panel.variants)) + seed) % 3 > 0
        runs.append(inflation(Cohort(samples, panel.variants, panel.genotypes), seen, base=base))
    check(f"{name}, base {base}", runs, 1.5)


@pytest.mark.realdata
@pytest.mark.parametrize(
    ("name", "population"),
    [("1kg_phase1", each) for each in ("TSI", "FIN", "JPT", "LWK")]
    + [("hapmap3_founders", each) for each in ("TSI", "JPT", "LWK")],
)
def test_cases_of_a_population_that_the_controls_lack(data, name, population):
    panel = bm.read(data / name / f"{name}.bed")
    labels = panel.samples.merge(pd.read_csv(data / name / "samples.tsv", sep="\t", dtype=str), on="IID")
    samples = panel.samples.assign(status=(labels["population"] == population).to_numpy(float))
    cohort = Cohort(samples.assign(father="", mother=""), panel.variants, panel.genotypes)
    try:
        _, matched, kept = inflation(cohort, np.arange(len(panel.variants)) % 4 > 0)
    except bm.InputError as refusal:
        print(f"\n{name}, {population}: refused")
        assert "No control is like the cases" in str(refusal)
    else:
        print(f"\n{name}, {population}: lambda {matched:.3f} in {kept * len(samples):.0f} people")
        assert matched < 1.075  # Three standard errors, on 3,500 variants.


@pytest.mark.parametrize(
    ("structure", "fst", "options"),
    [
        ("cline", 0.02, {}),
        ("admixture", 0.05, {}),
        ("islands", 0.02, {"base": "controls"}),
        ("cline", 0.02, {"base": "controls"}),
        ("islands", 0.003, {"base": "controls"}),
        ("admixture", 0.05, {"base_size": 400}),
    ],
)
def test_simulated_structure(structure, fst, options, monkeypatch):
    if "base_size" in options:
        monkeypatch.setattr(basis, "EXACT_WORK", 0)  # As in a large study.
    design = {"trios": 0, "cases": 400, "controls": 1000, "variants": 25_000}
    cohorts = [bm.simulate(**design, structure=structure, fst=fst, seed=seed).cohort for seed in range(2)]
    runs = [inflation(cohort, np.arange(25_000) % 5 > 1, **options) for cohort in cohorts]
    check(f"{structure}, Fst {fst} {options or ''}", runs, 1.2)


@pytest.mark.parametrize(("fst", "base"), [(0.001, 1000), (0.002, 300)])
def test_shrinkage(fst, base):
    ratios = []
    for seed in range(4):
        counts, home = populations((base, base), fst, snps=10_000, seed=seed)
        ancestry = bm.eigenmap(cohort := cohort_of(counts[:, ::2]), dims=1)
        used = counts[tag_rows(ancestry, cohort)]
        corrected = ancestry.project(cohort_of(counts[:, 1::2])).coordinates[:, 0], ancestry.coordinates[:, 0]
        pairs = [oracle.nystrom(used[:, ::2], used[:, 1::2]), corrected]
        ratios.append(
            [separation(new, home[::2] == 0) / separation(old, home[::2] == 0) for new, old in pairs]
        )
    plain, corrected = np.mean(ratios, axis=0)
    print(f"\nFst {fst}, base of {base}: projected spread {plain:.2f} plain, {corrected:.2f} corrected")
    assert plain < 0.9 and corrected == pytest.approx(1, abs=0.05)
