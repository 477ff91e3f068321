"""Sources: sets of people who were typed apart, each with faults of its own."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from bayesmclr.arrays import Array, Bools, Bytes, Floats, Ints
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError
from bayesmclr.genotypes import MISSING, Genotypes, Store
from bayesmclr.genotypes.packing import byte_width, pack
from bayesmclr.genotypes.store import DOSAGE_MISSING, DOSAGE_UNIT
from bayesmclr.runtime.parallel import map_blocks, split
from bayesmclr.simulation.drawing import block_height
from bayesmclr.simulation.imputation import estimated_r2, impute, phased, true_r2
from bayesmclr.simulation.options import check_counts
from bayesmclr.simulation.result import Simulation
from bayesmclr.simulation.source_options import Source, Sources, members

_STREAM = 5
COMMON = 0.05
LARGEST_ECHO = 0.05
"""Miscalls avoid variants whose marginal effect is larger, so that a hit at one is false."""


def with_sources(
    study: Simulation | Cohort, *, sources: Sources, seed: int = 0, threads: int | None = None
) -> Simulation:
    """Have some of a study's people typed apart, with faults. The others stay as they are.

    Parameters
    ----------
    sources
        For each source's name, a dictionary of:

        - ``trios``, ``sib_pairs``, ``cases``, ``controls``: how many of the study's it takes.
        - ``miscalls``: how many common null variants are grossly miscalled. Their allele frequency moves
          by ``miscall_size`` (0.15).
        - ``shifted``: the share of typed variants whose log odds move by a normal amount, with standard
          deviation ``shift_sd`` (0.15).
        - ``absent``: the share of variants that the source lacks.
        - ``imputed``: the share of its variants that are imputed from the rest, through a reference
          ``panel`` of 400 people. ``panel_lacks`` is the number of a population to leave out of it.
          ``hard_calls`` keeps only the dosages within 0.1 of a whole number, as calls.

    Examples
    --------
    >>> from bayesmclr.simulation import simulate
    >>> study = simulate(trios=10, cases=0, controls=50, variants=100)
    >>> study = with_sources(study, sources={"public": {"controls": 40, "absent": 0.25}})
    >>> {name: cohort.genotypes.shape for name, cohort in study.cohorts().items()}
    {'simulated': (100, 40), 'public': (75, 40)}
    """
    simulation = Simulation.of(study)
    cohort = simulation.cohort
    check_counts(seed=seed)
    if simulation.sources:
        raise InputError("This simulation has its sources already. Give all of them at once.")
    if not sources:
        return simulation
    checked = {name: Source.given(name, options) for name, options in sources.items()}
    people = members(cohort, checked)
    rest = ~np.any([*people.values()], axis=0)
    if clash := checked.keys() & {*cohort.samples["source"][rest]}:
        raise InputError(f"The people in no source are called {min(clash)!r} already. Choose another name.")

    samples, table, stores = cohort.samples.copy(), simulation.table.copy(), []
    for number, (name, source) in enumerate(checked.items()):
        entropy = np.random.SeedSequence(seed, spawn_key=[_STREAM, number])
        store, truth = _type_source(simulation, name, source, people[name], entropy, threads)
        stores.append(store)
        samples.loc[people[name], "source"] = name
        table = table.assign(**{f"{name}_{column}": values for column, values in truth.items()})
    groups = [*people.values()]
    if rest.any():
        others = cohort.genotypes.take_people(rest)
        packed = [*map_blocks(others.packed, others.blocks(), threads=threads)]
        stores.append(Store(int(rest.sum()), np.concatenate(packed)))
        groups.append(rest)
    order = np.argsort(np.concatenate([np.flatnonzero(group) for group in groups]))
    genotypes = Genotypes.side_by_side([*map(Genotypes.from_stores, stores)]).take_people(order)
    cohort = replace(cohort, samples=samples, genotypes=genotypes)
    return replace(simulation, cohort=cohort, table=table, sources=checked)


def _type_source(
    simulation: Simulation,
    name: str,
    source: Source,
    people: Bools,
    entropy: np.random.SeedSequence,
    threads: int | None,
) -> tuple[Store, dict[str, Array]]:
    """One source's genotypes, and its columns of the truth table."""
    genotypes = simulation.cohort.genotypes.take_people(people)
    variants, size = genotypes.shape
    rng = np.random.default_rng(entropy)
    fault = _choose_faults(rng, simulation, name, source)
    normal = rng.standard_normal(variants)
    truth = {"fault": fault, "shift": np.zeros(variants)}
    calls = np.empty((variants, byte_width(size)), np.uint8)
    dosages = None
    blocks = split(np.arange(variants), block_height(len(people)))
    if source.imputed:
        panel_ancestry = _panel_ancestry(simulation, name, source)
        blocks = _whole_regions(simulation)
        truth |= {"r2": np.where(fault == "absent", np.nan, 1.0)}
        truth |= {"estimated_r2": truth["r2"].copy()}
        if not source.hard_calls:
            dosages = np.empty((variants, size), np.uint16)

    def read(block: Ints) -> tuple[Ints, Bytes]:
        stream = np.random.default_rng(
            np.random.SeedSequence(entropy.entropy, spawn_key=[*entropy.spawn_key, int(block[0])])
        )
        observed, kind = genotypes.calls(block), fault[block]
        for row in np.flatnonzero((kind == "miscall") | (kind == "shift")):
            variant = block[row]
            truth["shift"][variant] = _misread(stream, observed[row], source, kind[row], normal[variant])
        observed[kind == "absent"] = MISSING
        if not source.imputed:
            return block, pack(observed)

        values, rows = observed.astype(np.float32), kind == "imputed"
        haploid, true = _imputed(stream, simulation, block, people, observed, kind, panel_ancestry)
        values[rows] = haploid.sum(axis=1).round(3)
        truth["r2"][block[rows]] = true_r2(values[rows], true)
        truth["estimated_r2"][block[rows]] = estimated_r2(haploid)
        if dosages is None:
            return block, Store.from_values(values).calls[np.arange(len(block))]
        dosages[block] = np.where(values < 0, DOSAGE_MISSING, np.rint(values * DOSAGE_UNIT))
        # Beside its dosages, an imputation program writes each haplotype's likelier allele.
        observed[rows] = (haploid > 0.5).sum(axis=1)
        return block, pack(observed)

    for block, packed in map_blocks(read, blocks, threads=threads, label=f"Typing {name}"):
        calls[block] = packed
    return Store(size, calls, dosages), truth


def _choose_faults(rng: np.random.Generator, simulation: Simulation, name: str, source: Source) -> Array:
    """Each variant's fault in this source: ``absent``, ``imputed``, ``miscall``, ``shift`` or ``none``."""
    table = simulation.table
    fault = np.full(len(table), "none", "U7")
    frequency = table["frequency"].fillna(0.5).to_numpy()
    minor = np.minimum(frequency, 1 - frequency)
    absent = min(round(source.absent * len(table)), len(table) - 1)
    fault[rng.choice(len(table), absent, replace=False)] = "absent"
    if source.imputed:
        present = np.flatnonzero(fault == "none")
        # Arrays are made of common variants.
        appeal = minor[present].clip(1e-6, COMMON)
        typed = round((1 - source.imputed) * len(present))
        fault[present] = "imputed"
        fault[rng.choice(present, typed, replace=False, p=appeal / appeal.sum())] = "none"

    null = (table["beta"] == simulation.polygenic_beta).to_numpy()
    if "marginal_beta" in table:
        null = null & (table["marginal_beta"].abs() < LARGEST_ECHO).to_numpy()
    diploid = simulation.cohort.autosomal
    eligible = np.flatnonzero((fault == "none") & diploid & null & (minor >= COMMON))
    if source.miscalls > len(eligible):
        raise InputError(
            f"The source {name} is to have {source.miscalls:,} miscalls, but it types only {len(eligible):,} "
            "common variants with no effect. Ask for fewer miscalls, or more variants."
        )
    fault[rng.choice(eligible, source.miscalls, replace=False)] = "miscall"
    eligible = np.flatnonzero((fault == "none") & diploid)
    fault[rng.choice(eligible, round(source.shifted * len(eligible)), replace=False)] = "shift"
    return fault


def _misread(stream: np.random.Generator, calls: Ints, source: Source, kind: str, normal: float) -> float:
    """Misread one variant's `calls` in place, and return the expected change in allele frequency.

    Copies of one allele are read as the other independently. That keeps Hardy-Weinberg proportions and the
    call rate, so QC of unrelated people cannot see it.
    """
    called = calls >= 0
    if not called.any():
        return 0.0
    counts = calls[called]
    frequency = counts.mean() / 2
    if kind == "shift":
        change = expit(logit(frequency) + source.shift_sd * normal) - frequency
    else:
        change = np.copysign(source.miscall_size, normal)
        if not COMMON <= frequency + change <= 1 - COMMON:
            change = np.copysign(change, 0.5 - frequency)
    if change > 0:
        calls[called] = counts + stream.binomial(2 - counts, change / (1 - frequency))
    elif change < 0:
        calls[called] = counts - stream.binomial(counts, -change / frequency)
    return float(change)


def _panel_ancestry(simulation: Simulation, name: str, source: Source) -> Floats:
    """The ancestry of the reference panel's people: each population in turn, but the one that it lacks."""
    if simulation.genome is None:
        raise InputError(
            f"The source {name} is imputed, which needs simulated LD. Simulate trios, cases and controls "
            "with a spacing, such as 5000."
        )
    populations = simulation.ancestry.shape[1]
    held = [number for number in range(populations) if number + 1 != source.panel_lacks]
    if source.panel_lacks > populations or not held:
        raise InputError(
            f"In the source {name}, panel_lacks is {source.panel_lacks}, and the number of populations is "
            f"{populations}. Give the number of one of them, from 1, and leave the panel at least one."
        )
    return np.eye(populations)[np.resize(held, source.panel)]


def _whole_regions(simulation: Simulation) -> list[Ints]:
    """Blocks of variants that do not cut a region."""
    region = simulation.table["region"].to_numpy() - 1
    size = int(np.bincount(region).max())
    block = region // (block_height(len(simulation.cohort.samples), size) // size)
    return np.split(np.arange(len(region)), np.flatnonzero(np.diff(block)) + 1)


def _imputed(
    stream: np.random.Generator,
    simulation: Simulation,
    block: Ints,
    people: Bools,
    observed: Ints,
    fault: Array,
    panel_ancestry: Floats,
) -> tuple[Floats, Ints]:
    """At a block's imputed variants: each haplotype's dosage, and the true genotypes."""
    genome = simulation.genome
    assert genome is not None
    wanted = fault == "imputed"
    typed = ~wanted & (fault != "absent")
    # The genome also has the causal variants that nobody typed.
    rows = np.delete(np.arange(len(genome.beta)), simulation.untyped.index.to_numpy(int))[block]
    true = genome.haplotypes(rows).compress(people, axis=2)
    haplotypes = phased(stream, observed[typed], true[typed])
    positions = simulation.cohort.variants["base_pair_location"].to_numpy()[block]
    panel = genome.panel(rows, panel_ancestry)
    dosages = impute(haplotypes, panel, positions, rows // genome.region_size, typed, wanted)
    return dosages, true[wanted].sum(axis=1)
