"""Small studies built person by person, with genes dropped through their pedigrees."""

import numpy as np
import pandas as pd

from bayesmclr.chromosomes import FEMALE, MALE
from bayesmclr.cohort import Cohort


class Study:
    def __init__(self, autosomal=6000, seed=0, **others):
        self.rng = np.random.default_rng(seed)
        self.chromosome = np.array(
            [str(1 + 22 * k // autosomal) for k in range(autosomal)]
            + [name for name, count in others.items() for _ in range(count)]
        )
        self.frequency = self.rng.uniform(0.15, 0.85, len(self.chromosome))
        self.people, self.calls = {}, {}

    def genome(self, sex=FEMALE, father=None, mother=None, frequency=None):
        """Counts of a child of these genomes; a parent left out is drawn from the population."""
        frequency = self.frequency if frequency is None else frequency
        paternal, maternal = (
            self.rng.random(len(frequency)) < (frequency if parent is None else parent / 2)
            for parent in (father, mother)
        )
        counts = paternal.astype(np.int8) + maternal
        maternal_only = np.isin(self.chromosome, ["MT", "X"] if sex == MALE else ["MT"])
        counts[maternal_only] = 2 * maternal[maternal_only]
        on_y = self.chromosome == "Y"
        counts[on_y] = 2 * paternal[on_y] if sex == MALE else -1
        return counts

    def add(self, name, status=0, sex=FEMALE, *, family=None, father="", mother="", calls=None, source="a"):
        row = {"FID": family or name, "IID": name, "father": father, "mother": mother, "sex": sex}
        self.people[name] = row | {"status": status, "source": source}
        if calls is None:
            calls = self.genome(sex, self.calls.get(father), self.calls.get(mother))
        self.calls[name] = calls.copy()
        return self.calls[name]

    def trio(self, name, sex=FEMALE, *, father=None, mother=None, child=None, source="a"):
        shared = {"family": name, "source": source}
        self.add(f"{name}_dad", 0, MALE, calls=father, **shared)
        self.add(f"{name}_mum", 0, FEMALE, calls=mother, **shared)
        self.add(f"{name}_kid", 1, sex, father=f"{name}_dad", mother=f"{name}_mum", calls=child, **shared)

    def crowd(self, prefix, count, status=0, frequency=None, source="a"):
        for number in range(count):
            sex = (MALE, FEMALE)[number % 2]
            calls = self.genome(sex, frequency=frequency)
            self.add(f"{prefix}{number}", status, sex, calls=calls, source=source)

    def tables(self):
        variants = pd.DataFrame({"chromosome": self.chromosome})
        variants["variant_id"] = [f"v{k}" for k in variants.index]
        variants["base_pair_location"] = 10_000 * (variants.index + 1)
        return np.column_stack(list(self.calls.values())), pd.DataFrame(self.people.values()), variants

    def cohort(self):
        return Cohort.from_arrays(*self.tables())


def lost_people(cohort):
    return dict(cohort.excluded_samples[["IID", "reason"]].to_numpy().tolist())


def lost_variants(cohort):
    return dict(cohort.excluded_variants[["variant_id", "reason"]].to_numpy().tolist())


def people(cohort):
    return cohort.table.set_index("IID")
