"""Genotype files written and read literally, from the formats' specifications."""

import gzip
import re

import numpy as np

FIXED = "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT"


def write_vcf(path, people, records, meta=""):
    """Each record is ``CHROM POS ID REF ALT FORMAT call...``, separated by spaces."""
    header = (
        f'##fileformat=VCFv4.2\n{meta}##FORMAT=<ID=GT,Number=1,Type=String,Description="">\n'
        '##FORMAT=<ID=DS,Number=A,Type=Float,Description="">\n'
    )
    rows = [[*FIXED.split(), *people]] + [[*r[:5], ".", ".", ".", *r[5:]] for r in map(str.split, records)]
    path.write_text(header + "".join("\t".join(row) + "\n" for row in rows))
    return path


def vcf_records(variants, calls):
    """Records for `write_vcf` that count the effect allele as ALT."""
    spelled = {0: "0/0", 1: "0/1", 2: "1/1"}
    return [
        f"{v.chromosome} {v.base_pair_location} {v.variant_id} {v.other_allele} {v.effect_allele} GT "
        + " ".join(spelled.get(call, "./.") for call in row)
        for v, row in zip(variants.itertuples(), calls.tolist(), strict=True)
    ]


def read_vcf(path, haploid=lambda chromosome, position: chromosome in ("X", "Y", "MT")):
    """The (position, ALT, REF) of every ALT, and the copies of it in each GT: NaN if not a whole call."""
    sites, rows = [], []
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as stream:
        for line in stream:
            if line.startswith("#") or len(fields := line.rstrip("\n").split("\t")) < 10:
                continue
            texts = [cell.split(":")[0] if fields[8].startswith("GT") else "." for cell in fields[9:]]
            for number, alt in enumerate(fields[4].split(","), 1):
                copies = {}
                for text in set(texts):
                    call = re.split("[/|]", text.lstrip("/|"))
                    if haploid(fields[0], int(fields[1])) and len(call) == 2 and call.count(".") == 1:
                        call.remove(".")
                    whole = "." not in call and len(call) <= 2
                    copies[text] = 2 * call.count(str(number)) / len(call) if whole else np.nan
                sites.append((int(fields[1]), "0" if alt == "." else alt, fields[3]))
                rows.append([copies[text] for text in texts])
    return sites, np.array(rows)


def dosages(cohort):
    return cohort.genotypes.dosages(np.arange(len(cohort.variants)))


def calls(cohort):
    """Hard calls as floats, with NaN for missing."""
    counts = cohort.genotypes.calls(np.arange(len(cohort.variants)))
    return np.where(counts < 0, np.nan, counts)


def counting(cohort, alleles):
    """Dosages of the given allele of each variant."""
    same = cohort.variants["effect_allele"].to_numpy() == np.asarray(alleles)
    return np.where(same[:, None], dosages(cohort), 2 - dosages(cohort))
