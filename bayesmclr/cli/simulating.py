"""The commands ``simulate`` and ``reproduce``. Nothing heavy is imported until one of them runs."""

import argparse
import shlex
from collections.abc import Callable, Mapping
from inspect import signature
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any

from bayesmclr import __version__
from bayesmclr.errors import InputError
from bayesmclr.pipeline.options import Option, names

if TYPE_CHECKING:
    from bayesmclr.simulation import Simulation

STEM = "simulated"


def numbers(text: str) -> list[float]:
    """Numbers separated by commas."""
    return [float(number) for number in text.split(",")]


def effects(text: str) -> list[float] | dict[str, float]:
    """Numbers separated by commas, or pairs ``ID=number``."""
    if "=" not in text:
        return numbers(text)
    pairs = (pair.rsplit("=", 1) for pair in names(text))
    return {variant: float(beta) for variant, beta in pairs}


def source(text: str) -> tuple[str, dict[str, float]]:
    """``NAME:option=number,...``. An option with no number is switched on."""
    name, _, listed = text.partition(":")
    options = {}
    for item in names(listed):
        option, _, value = item.partition("=")
        number = float(value) if "=" in item else 1.0
        options[option.replace("-", "_")] = int(number) if number.is_integer() else number
    return name, options


# fmt: off
SIMULATE = (
    Option("trios", "study", "N", "affected children with both parents (default 500)", int),
    Option("sib_pairs", "study", "N", "pairs of affected siblings with both parents", int),
    Option("cases", "study", "N", "default 200; in a population, how many to sample", int),
    Option("controls", "study", "N", "default 2,000; in a population, how many to sample", int),
    Option("effects", "study", "B,...|ID=B,...", "betas, for evenly spaced or named variants", effects),
    Option("untyped_effects", "study", "SHARE", "of the causal variants, left out of the files", float),
    Option("affected_shares", "study", "X,...", "the affected people's spread over the populations", numbers),
    Option("control_shares", "study", "X,...", "the controls' spread; unequal shares confound", numbers),

    Option("variants", "genome", "N", "SNPs (default 30,000)", int),
    Option("spacing", "genome", "BP", "between SNPs, which puts them in LD (default: unlinked)", int),
    Option("fst", "genome", "X", "divergence of the populations (default 0.02)", float),
    Option("structure", "genome", "islands|admixture|cline", "default islands", str.lower),
    Option("frequencies", "genome", "LOW,HIGH", "ancestral allele frequencies (default 0.1,0.9)", numbers),

    Option("people", "population", "N", "unrelated people; this or the next three make a population", int),
    Option("sibships", "population", "N", "families of two parents and their children", int),
    Option("cousin_pairs", "population", "N", "pairs of first cousins", int),
    Option("pedigree", "population", "FAM", "drop genes through this pedigree"),
    Option("siblings", "population", "N", "children in a sibship (default 2)", int),
    Option("shares", "population", "X,...", "the spread over the populations (default 1,1,1)", numbers),
    Option("heritability", "population", "X", "the polygenes' share of the variance (default 0)", float),
    Option("polygenes", "population", "N", "default 1,000", int),
    Option("population_effects", "population", "X,...", "an environmental effect for each", numbers),
    Option("prevalence", "population", "X", "makes a disease; without it, a quantitative trait", float),
    Option("link", "population", "logistic|liability", "default logistic", str.lower),
    Option("families", "population", "N", "sample this many families with affected children", int),
    Option("affected_children", "population", "N", "the least in such a family (default 1)", int),

    Option("haplotypes", "haplotypes", "GENO", "copy the study from these phased genotypes"),
    Option("populations", "haplotypes", "FILE", "a table of IID and population for them"),
    Option("segment_length", "haplotypes", "BP", "copied in one piece (default 10,000,000)", int),

    Option("error_rate", "genotyping", "RATE", "the chance that an allele is misread", float),
    Option("control_error_rate", "genotyping", "RATE", "the same, for controls alone", float),
    Option("missing_rate", "genotyping", "RATE", "the chance that a call is lost", float),
    Option(
        "source", "genotyping", "NAME:KEY=X,...",
        "people typed apart, such as public:controls=1500,miscalls=40. Keys: trios, sib-pairs, cases, "
        "controls; miscalls, miscall-size; shifted, shift-sd; absent; imputed, panel, panel-lacks, "
        "hard-calls",
        source, repeats=True,
    ),
)
REPRODUCE = (
    Option("only", "figures", "NAME,...", "mclr, review, or names such as review-table-2", names),
    Option("size", "figures", "quick|standard|paper", "a minute, minutes (default) or hours", str.lower),
    Option("data", "figures", "DIR", "a folder of real genotypes; simulation stands in without it"),
)
# fmt: on
COMMANDS = {
    "simulate": ("simulate genotypes and phenotypes, and write them with the truth", SIMULATE),
    "reproduce": ("make the figures of the two papers behind the package again", REPRODUCE),
}
_POPULATION = {"people", "sibships", "cousin_pairs", "pedigree"}


def add_out(parser: argparse.ArgumentParser) -> None:
    """The folder that either command writes."""
    parser.usage = "%(prog)s --out DIR [options]"
    parser.add_argument("--out", metavar="DIR", required=True, help="only bayesmclr's own files are replaced")


def run(command: str, say: Callable[[str], object], options: dict[str, Any]) -> None:
    """Run one of `COMMANDS`."""
    if command == "simulate":
        _simulate(options.pop("out"), say, options)
    else:
        from bayesmclr.reproductions.writing import write_reproductions

        write_reproductions(say=say, **options)


def _simulate(out: str, say: Callable[[str], object], options: dict[str, Any]) -> None:
    from shutil import disk_usage

    from bayesmclr.io import source_files
    from bayesmclr.pipeline.folder import StudyFolder
    from bayesmclr.runtime.fingerprints import digest, file_fingerprint, named_files

    folder, start = StudyFolder(out, say), perf_counter()
    inputs = [options[name] for name in ("pedigree", "populations") if name in options]
    inputs += source_files(options["haplotypes"]) if "haplotypes" in options else []
    with folder.locked():
        simulation = _build(options)
        writers = simulation.writers(STEM)
        for path in inputs:
            if Path(path).expanduser().resolve() in [folder.path.resolve() / name for name in writers]:
                raise InputError(
                    f"{path} is an input, and would be replaced. Choose another folder for --out."
                )
        folder.claim(writers)
        variants, people = simulation.cohort.genotypes.shape
        if (needed := variants * people / 4) > (free := disk_usage(folder.path).free):
            raise InputError(
                f"{people:,} people at {variants:,} variants take {needed / 1e9:,.1f} GB, and {out} has "
                f"{free / 1e9:,.1f} GB free. Ask for fewer, or choose another disk."
            )
        say(f"{simulation}\nWriting {variants * people:,} genotypes.")
        given = options | {"threads": None, "inputs": [*map(file_fingerprint, named_files(inputs))]}
        record = {"key": digest([__version__, given]), "rests_on": {}, "options": options}
        folder.commit("simulate", record | {"seconds": round(perf_counter() - start, 1)}, writers)
    study = [str(folder.path / name) for name in writers if name.endswith((".bed", ".vcf.gz"))]
    if f"{STEM}.pheno.tsv" in writers:
        study += ["--pheno", str(folder.path / f"{STEM}.pheno.tsv")]
    say(f"The truth is in {STEM}.truth.tsv and {STEM}.people.tsv. To analyse the study:")
    say(f"  bayesmclr run {shlex.join(study)} --out DIR")


def _build(options: Mapping[str, Any]) -> "Simulation":
    """Run the steps that the options call for, handing each the options in its signature."""
    from bayesmclr import simulation as verbs
    from bayesmclr.io import read

    steps: list[Callable[..., Any]]
    if "haplotypes" in options:
        what, steps = "with --haplotypes", [verbs.simulate_from_haplotypes]
    elif _POPULATION & options.keys():
        what, steps = "in a population", [verbs.simulate_population, verbs.with_phenotype]
        if {"cases", "controls", "families"} & options.keys():
            steps.append(verbs.ascertain)
        else:
            what += " that is not sampled by --cases, --controls or --families"
    else:
        what, steps = (
            "without --people, --sibships, --cousin-pairs, --pedigree or --haplotypes",
            [verbs.simulate],
        )

    unused, chosen = options.keys() - {"haplotypes", "source", "seed", "threads"}, []
    for step in [*steps, verbs.with_errors]:
        taken = unused & signature(step).parameters.keys()
        shared = options.keys() & {"seed", "threads"} & signature(step).parameters.keys()
        if taken or step in steps:
            chosen.append((step, {name: options[name] for name in taken | shared}))
        unused -= taken
    if unused:
        raise InputError(f"--{min(unused).replace('_', '-')} has no meaning {what}. Leave it out.")

    if listed := options.get("source"):
        if len(sources := dict(listed)) < len(listed):
            raise InputError("Two of --source have one name. Give each its own.")
        shared = options.keys() & {"seed", "threads"}
        chosen.append((verbs.with_sources, {"sources": sources} | {name: options[name] for name in shared}))

    inputs = [read(options["haplotypes"], threads=options.get("threads"))] if "haplotypes" in options else []
    result: Any = None
    for step, keywords in chosen:
        result = step(*inputs, **keywords)
        inputs = [result]
    return result
