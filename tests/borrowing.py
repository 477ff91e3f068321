"""Studies with LD whose sources have known faults."""

from dataclasses import replace

import numpy as np

import bayesmclr as bm

# The people of each study, and of its faulty source.
MISCALLED = {
    "no trios": ({"trios": 0, "cases": 1000, "controls": 3000}, {"controls": 3000}),
    "50 trios": ({"trios": 50, "cases": 1000, "controls": 3000}, {"controls": 3000}),
    "800 own controls": ({"trios": 0, "cases": 1000, "controls": 3000}, {"controls": 2200}),
    "cases typed apart": ({"trios": 500, "cases": 700, "controls": 2000}, {"cases": 700}),
}


def miscalled_study(design, seed, variants, effects, spacing=5000):
    """The study; which variants are miscalled; and which have an effect, their own or a neighbour's."""
    people, faulty = MISCALLED[design]
    study = bm.simulate(
        **people,
        variants=variants,
        spacing=spacing,
        frequencies=(0.05, 0.95),
        effects=[0.42] * effects,
        untyped_effects=0.3,
        sources={"faulty": faulty | {"miscalls": 40}},
        seed=seed,
    )
    miscalled = (study.table["faulty_fault"] == "miscall").to_numpy()
    return study, miscalled, (study.table["marginal_beta"].abs() > 0.3).to_numpy() & ~miscalled


def by_population(study):
    """Strata within the true populations: each affected person, or sibship, with a share of the controls."""
    cohort = study.cohort
    people = cohort.samples[["FID", "IID"]].assign(role=cohort.roles["role"])[cohort.roles["matchable"]]
    people = people.merge(study.people[["FID", "IID", "population"]])
    is_control = people["role"] == "control"
    sizes = people.groupby([people["population"], is_control]).transform("size")
    fewer = sizes.groupby(people["population"]).transform("min")
    number = people.groupby([people["population"], is_control]).cumcount() % fewer
    return bm.Strata.from_table(
        people.assign(stratum=people["population"].astype(str) + "-" + number.astype(str)), cohort
    )


def hidden(cohort):
    """The cohort as if its sources had been merged beforehand."""
    return replace(cohort, samples=cohort.samples.assign(source="merged"))


def genome_wide(table):
    return (table["neg_log_10_p_value"] > -np.log10(5e-8)).to_numpy()
