"""People, variants and their genotypes: what every analysis starts from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesmclr.arrays import Array, Bools, Ints
from bayesmclr.chromosomes import FEMALE, HUMAN_NUMBERS, MALE, chromosome_name, too_many_for_a_human
from bayesmclr.errors import InputError
from bayesmclr.genotypes import Genotypes, Store
from bayesmclr.pedigree import ROLES, assign_roles, parent_positions, person_index
from bayesmclr.results import Result, counted
from bayesmclr.runtime.files import PathLike, write_tsv

if TYPE_CHECKING:
    from matplotlib.axes import Axes

NOT_AUTOSOMES = ("X", "XY", "Y", "MT")
SMALLEST_BATCH = 20
FAMILIES = " (families)"
"""How the name of a batch of families ends: see `Cohort.batches`."""

SAMPLE_DEFAULTS: dict[str, Any] = {
    "father": "",
    "mother": "",
    "sex": 0,
    "status": np.nan,
    "trait": np.nan,
    "source": "arrays",
}
SAMPLE_TYPES = dict.fromkeys(["FID", "IID", "father", "mother"], "str") | {
    "sex": "int8",
    "status": "float64",
    "trait": "float64",
    "source": "str",
}
VARIANT_TYPES = {
    "variant_id": "str",
    "chromosome": "str",
    "base_pair_location": "int64",
    "effect_allele": "str",
    "other_allele": "str",
}


def _no_rows(types: dict[str, str]) -> pd.DataFrame:
    return pd.DataFrame({name: pd.Series(dtype=kind) for name, kind in (types | {"reason": "str"}).items()})


@dataclass(frozen=True, eq=False, repr=False)
class Cohort(Result):
    """People, variants, and genotypes that stay on disk until a block is needed.

    Make one with `bayesmclr.read` or `Cohort.from_arrays`. Positions in `samples` and `variants` are the
    positions in `genotypes`. Their index labels are the positions as first read, and survive filtering.

    Attributes
    ----------
    samples
        ``FID`` and ``IID`` (text, unique together); ``father`` and ``mother`` (an IID of the same FID, or
        empty); ``sex`` (1 male, 2 female, 0 unknown); ``status`` (1 affected, 0 unaffected, NaN); ``trait``
        (quantitative, or NaN); ``source`` (the cohort that the person came from). `declare_sources` adds
        ``source_declared`` and ``file``.
    variants
        ``variant_id`` (unique); ``chromosome`` (``1``-``22``, ``X``, ``XY`` for the pseudo-autosomal
        regions, ``Y``, ``MT``, ``0`` if unplaced, or a contig's own name); ``base_pair_location``;
        ``effect_allele`` (the one counted); ``other_allele``. If a VCF or .pvar rejects some sites,
        ``filter`` holds its FILTER for those, and is empty for the rest. After merging or QC, ``missing_in``
        names the sources that have no usable calls.
    excluded_samples, excluded_variants
        The rows that were dropped, each with its ``reason``.
    notes
        What was done or assumed on the way, in sentences that name no person.
    """

    samples: pd.DataFrame
    variants: pd.DataFrame
    genotypes: Genotypes
    excluded_samples: pd.DataFrame = field(default_factory=lambda: _no_rows(SAMPLE_TYPES))
    excluded_variants: pd.DataFrame = field(default_factory=lambda: _no_rows(VARIANT_TYPES))
    notes: tuple[str, ...] = ()

    @classmethod
    def from_arrays(
        cls, genotypes: Array, samples: pd.DataFrame, variants: pd.DataFrame | None = None
    ) -> "Cohort":
        """Build a cohort in memory.

        Parameters
        ----------
        genotypes
            Shape (variants, people): counts or dosages from 0 to 2. NaN or a negative number is missing.
        samples, variants
            Columns as in `Cohort`. Only ``IID`` is required. ``chrX`` and ``23`` become ``X``, as in files.

        Examples
        --------
        >>> people = pd.DataFrame({"IID": ["a", "b"], "status": [1, 0]})
        >>> Cohort.from_arrays(np.array([[2, 0], [1, 1], [0, 1]]), people).genotypes.shape
        (3, 2)
        """
        values = np.asarray(genotypes)
        variants = pd.DataFrame(index=range(len(values))) if variants is None else variants
        if values.shape != (len(variants), len(samples)):
            raise InputError(
                f"The genotypes have shape {values.shape}, but there are {len(variants):,} variants and "
                f"{len(samples):,} people. Put variants in rows and people in columns."
            )
        if (values > 2).any():
            raise InputError(
                f"Genotypes count 0 to 2 copies, but one is {np.nanmax(values)}. Use NaN for missing."
            )
        return cls(
            _complete_samples(samples),
            _complete_variants(variants),
            Genotypes.from_stores(Store.from_values(values)),
        )

    @cached_property
    def roles(self) -> pd.DataFrame:
        """Each person's ``role``, ``reason``, ``family`` and ``matchable``: see `pedigree.assign_roles`."""
        return assign_roles(self.samples, self.excluded_samples)

    @cached_property
    def parents(self) -> tuple[Ints, Ints]:
        """The positions of each person's father and mother, or -1 where not genotyped."""
        return parent_positions(self.samples, "father"), parent_positions(self.samples, "mother")

    @property
    def autosomal(self) -> Bools:
        """Which variants are on an autosome. Unplaced variants count as such."""
        return ~self.variants["chromosome"].isin(NOT_AUTOSOMES).to_numpy()

    @property
    def files(self) -> pd.Series:
        """The name of each person's file, which is their source unless another was declared."""
        return self.samples.get("file", self.samples["source"]).fillna(self.samples["source"])

    @cached_property
    def batches(self) -> pd.Series:
        """For each person, the name of the people who may have been typed with them.

        That is their source, within one file. But a file may have been merged beforehand. So where an
        undeclared source has 20 people each of two of these kinds, each kind is a batch: ``NAME (families)``
        of the affected, ``NAME (cases)`` with no relatives, and ``NAME (controls)`` for everyone else.
        """
        source, files = self.samples["source"], self.files
        source = source.mask(files.groupby(source).transform("nunique") > 1, source + " in " + files)
        affected = (self.samples["status"] == 1).groupby(self.roles["family"])
        tests = [~affected.transform("any"), affected.transform("size") == 1]
        kind = pd.Series(np.select(tests, [" (controls)", " (cases)"], FAMILIES), source.index, dtype=str)
        kind = kind.where(kind.groupby([source, kind]).transform("size") >= SMALLEST_BATCH)
        mixed = kind.groupby(source).transform("nunique") > 1
        declared = self.samples.get("source_declared", pd.Series(False, source.index)).eq(True)
        # Too few of a kind go with the affected: the cases if there are any, and otherwise the families.
        has_cases = kind.eq(" (cases)").groupby(source).transform("any")
        kind = kind.fillna(has_cases.map({True: " (cases)", False: FAMILIES}))
        return source + kind.where(mixed & ~declared, "")

    @property
    def well_typed(self) -> Bools:
        """Which variants every source typed or imputed well: those for maps and kinship.

        Imputed variants count only if too few are typed in every source. In one source of hard calls, all
        variants count, unless its cases, its controls or its families lack some that the others have.
        """
        return self._well_typed[0]

    @property
    def comparable(self) -> Bools:
        """The variants on which to look for relatives: `well_typed`, and if those are few, the next best."""
        return self._well_typed[1]

    @cached_property
    def _well_typed(self) -> tuple[Bools, Bools]:
        from bayesmclr.genotypes.coverage import well_typed

        batch = pd.factorize(self.batches)[0]
        one_source = self.samples["source"].nunique() == 1
        return well_typed(self.genotypes, batch, self.autosomal, one_source=one_source)

    @property
    def table(self) -> pd.DataFrame:
        """Everyone who was read, with their role and the reason for it."""
        kept = self.samples.assign(role=self.roles["role"], reason=self.roles["reason"])
        table = pd.concat([kept, self.excluded_samples.assign(role="excluded")]).sort_index()
        first = ["FID", "IID", "role", "reason"]
        return table[first + [name for name in table if name not in first]]

    @property
    def variant_table(self) -> pd.DataFrame:
        """Every variant that was read, with its status and the reason for it."""
        kept = self.variants.assign(status="kept", reason=self.variants.get("reason", ""))
        if len(self.excluded_variants):
            kept = pd.concat([kept, self.excluded_variants.assign(status="excluded")]).sort_index()
        first = ["variant_id", "status", "reason"]
        return kept[first + [name for name in kept if name not in first]]

    def save_variants(self, path: PathLike) -> None:
        """Write `variant_table` as a tab-separated file. `save` writes the people."""
        write_tsv(self.variant_table, path)

    def positions(self, people: pd.DataFrame) -> Ints:
        """The position of each ``FID``, ``IID`` row of `people`, or -1 if not in this cohort."""
        return person_index(self.samples).get_indexer(person_index(people))

    def variant_positions(self, variant_ids: Sequence[str]) -> Ints:
        """The position of each named variant. One that is absent is an `InputError`."""
        positions = pd.Index(self.variants["variant_id"]).get_indexer(variant_ids)
        for absent in np.asarray(variant_ids)[positions < 0].tolist():
            dropped = self.excluded_variants.loc[self.excluded_variants["variant_id"] == absent, "reason"]
            if len(dropped):
                raise InputError(
                    f"Variant {absent!r} was excluded ({dropped.iloc[0]}). Relax that filter to keep it."
                )
            raise InputError(
                f"Variant {absent!r} is not among the {len(self.variants):,} in the genotypes "
                f"(the first is {self.variants['variant_id'].iloc[0]!r}). Check its spelling."
            )
        return positions

    def exclude_samples(self, where: Bools, reason: str | Array) -> "Cohort":
        """A cohort without these people. `reason` is one text, or one for each person dropped."""
        if not (where := np.asarray(where)).any():
            return self
        return replace(
            self,
            samples=self.samples[~where],
            genotypes=self.genotypes.take_people(~where),
            excluded_samples=pd.concat([self.excluded_samples, self.samples[where].assign(reason=reason)]),
        )

    def exclude_variants(self, where: Bools, reason: str | Array) -> "Cohort":
        """A cohort without these variants. `reason` is one text, or one for each variant dropped."""
        if not (where := np.asarray(where)).any():
            return self
        return replace(
            self,
            variants=self.variants[~where],
            genotypes=self.genotypes.take_variants(~where),
            excluded_variants=pd.concat([self.excluded_variants, self.variants[where].assign(reason=reason)]),
        )

    def with_note(self, note: str) -> "Cohort":
        """The same cohort with one more note."""
        return replace(self, notes=(*self.notes, note))

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """How many people have each role, and how many were excluded for each reason."""
        from bayesmclr.plots.summaries import counts

        table = self.table
        fate = table["role"].mask(table["role"] == "excluded", "excluded: " + table["reason"])
        return counts(fate.value_counts(), "People", ax)

    def summary(self) -> dict[str, str]:
        """Counts of people by role, and of variants."""
        counts = self.roles["role"].value_counts()
        excluded = counts.get("excluded", 0) + len(self.excluded_samples)
        roles = [counted(counts[role], role) for role in ROLES[:-1] if role in counts]
        if not self.samples["status"].count():
            roles, excluded = [f"{len(self.samples):,} with no affection status"], len(self.excluded_samples)
        return {
            "people": ", ".join([*roles, f"{excluded:,} excluded"]),
            "variants": f"{len(self.variants):,} kept, {len(self.excluded_variants):,} excluded",
        }


def _complete_samples(samples: pd.DataFrame) -> pd.DataFrame:
    if "IID" not in samples:
        raise InputError(f"The table of people needs an IID column; it has {list(samples.columns)}.")
    table = samples.reset_index(drop=True)
    table = table.assign(
        **{k: v for k, v in (SAMPLE_DEFAULTS | {"FID": table["IID"]}).items() if k not in table}
    )
    for column, codes, meaning in [
        ("status", [0, 1], "1 (affected), 0 (unaffected)"),
        ("sex", [0, MALE, FEMALE], "1 (male), 2 (female), 0"),
    ]:
        if strays := [value for value in table[column].dropna().unique().tolist() if value not in codes]:
            raise InputError(f"{column} holds {strays[0]!r}. Code it as {meaning} or NaN.")
    for column in ("father", "mother"):
        table[column] = table[column].convert_dtypes().astype(str).fillna("").replace("0", "")
    table = table.fillna({"sex": 0}).astype(SAMPLE_TYPES)
    if len(repeats := table[person_index(table).duplicated()]):
        raise InputError(
            f"IID {repeats['IID'].iloc[0]!r} is listed twice in one family. Make the IDs unique."
        )
    return table[[*SAMPLE_TYPES, *(name for name in table if name not in SAMPLE_TYPES)]]


def _complete_variants(variants: pd.DataFrame) -> pd.DataFrame:
    table = variants.reset_index(drop=True)
    defaults = {"chromosome": "0", "base_pair_location": 0, "effect_allele": "A", "other_allele": "B"}
    defaults["variant_id"] = "v" + (table.index + 1).astype(str)
    table = table.assign(**{k: v for k, v in defaults.items() if k not in table}).astype(VARIANT_TYPES)
    if len(repeats := table.loc[table["variant_id"].duplicated(), "variant_id"]):
        raise InputError(f"Variant {repeats.iloc[0]!r} is listed twice. Make the IDs unique.")
    codes, spellings = pd.factorize(table["chromosome"].fillna("0"))
    names = pd.Series([*map(chromosome_name, spellings)], dtype=str)
    names = names if too_many_for_a_human(names) else names.replace(HUMAN_NUMBERS)
    return table.assign(chromosome=names.array.take(codes))[[*VARIANT_TYPES]]
