"""The verb `report`: one HTML file that needs nothing else."""

import base64
import hashlib
from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from bayesmclr import __version__
from bayesmclr.annotation.genes import Genes
from bayesmclr.errors import InputError
from bayesmclr.report.blocks import Section
from bayesmclr.report.loci import Locus, find_loci, known_variants, loci_section
from bayesmclr.report.results import Results
from bayesmclr.report.sections import stages as sections
from bayesmclr.report.sections.cautions import cautions_section
from bayesmclr.report.sections.findings import findings_section, overview
from bayesmclr.report.sections.fine_mapping import fine_mapping_section
from bayesmclr.report.sections.locus_pages import locus_pages
from bayesmclr.report.sections.methods import methods_section
from bayesmclr.results import Result
from bayesmclr.runtime.files import PathLike, atomic


def report(
    path: PathLike,
    *results: Result | None,
    variants: str | Sequence[str] = (),
    region: str | None = None,
    genes: PathLike | None = None,
    title: str | None = None,
    provenance: Mapping[str, Any] | None = None,
) -> Path:
    """Write one HTML file that loads nothing from outside and names no person, and return its path.

    It opens with the findings and with any cautions. Then come a section on each result, a page on
    each of the first ten loci, and the methods.

    Parameters
    ----------
    results
        Any of a cohort, eigenmap, strata, screen, posterior, kinship, comparison and fine-mapping results,
        in any order. Whatever needs an absent result, or genotype files that have gone, is left out.
    variants, region
        Write only the pages of these variants (up to 50), and of the best variant in a region such as
        ``6:32.4M-32.9M``.
    genes
        A GTF, GFF or BED file on the genotypes' build, for the nearest genes.
    provenance
        A study's manifest. Its options, seed and versions go into the methods.

    Examples
    --------
    >>> import tempfile, bayesmclr as bm
    >>> cohort = bm.simulate(trios=300, cases=0, controls=0, variants=100, effects=[1.0]).cohort
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     page = report(f"{folder}/report.html", cohort, bm.screen(cohort)).read_text(encoding="utf-8")
    >>> "snp51" in page, "300 trios; 100 variants tested" in page
    (True, True)
    """
    study = Results.of(results, provenance)
    if Path(path).is_dir():
        raise InputError(f"{path} is a folder. Name the file to write, such as report.html.")
    named = [variants] if isinstance(variants, str) else list(variants or ())
    chosen = bool(named) or region is not None
    known = known_variants(study)
    annotation = (
        None if genes is None else Genes.read(genes, () if known is None else known["chromosome"].unique())
    )
    loci = find_loci(study, named, region, annotation)
    cautions, pages = cautions_section(study, loci, linked=not chosen), locus_pages(study, loci, annotation)
    if chosen:
        parts = [cautions, *pages]
        heading = region or (loci[0].variant_id if len(loci) == 1 else f"{len(loci)} candidate loci")
    else:
        parts = [findings_section(study, loci), cautions, *_body(study, loci), *pages]
        heading = "Association study"
    page = _render(
        title=title or heading,
        subtitle=overview(study),
        sections=[*filter(None, parts), methods_section(study)],
        chosen=chosen,
    )
    with atomic(path) as scratch:
        scratch.write_text(page, encoding="utf-8")
    return Path(path)


def _body(study: Results, loci: Sequence[Locus]) -> Iterator[Section]:
    if study.cohort is not None:
        yield sections.flow_section(study.cohort, study.people)
    if study.ancestry is not None:
        yield sections.ancestry_section(study.ancestry, study.cohort)
    if study.strata is not None:
        yield sections.matching_section(study.strata, study.ancestry)
    if study.scan is not None:
        yield sections.screen_section(study.scan)
    if loci:
        yield loci_section(study, loci)
    if study.posterior is not None:
        yield sections.posterior_section(study.posterior, {locus.variant_id: locus.anchor for locus in loci})
    for number, fine_map in enumerate(study.fine_maps, start=1):
        yield fine_mapping_section(fine_map, loci, f"fine-mapping-{number}")
    if study.comparison is not None:
        yield sections.comparison_section(study.comparison)
    others = [
        result
        for result in (study.sensitivity, study.kinship, study.relatives, *study.others)
        if result is not None
    ]
    for number, result in enumerate(others, start=1):
        yield sections.other_section(result, f"result-{number}")


def _render(**content: Any) -> str:
    import jinja2

    folder = files("bayesmclr.report") / "templates"
    style, script = ((folder / name).read_text(encoding="utf-8") for name in ("report.css", "report.js"))
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bayesmclr.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return environment.get_template("report.html").render(
        style=style, script=script, script_digest=digest, version=__version__, **content
    )
