"""Small simulated files, under the names that the manual's examples use."""

import gzip

import numpy as np
import pandas as pd

import bayesmclr as bm
from bayesmclr.io import write_bed
from tests.oracles.finemapping import protein_alignment
from tests.oracles.genotype_files import calls, vcf_records, write_vcf

ALLELES = ("01:01", "04:01", "07:01")
GENES = ("A", "B", "C", "DPA1", "DPB1", "DQA1", "DQB1", "DRB1")


def stock(folder):
    """Fill `folder`."""
    study = bm.simulate(trios=150, cases=60, controls=300, variants=4000, effects=[1.2]).cohort
    is_control = (study.roles["role"] == "control").to_numpy()
    write_bed(study, folder / "study")
    write_bed(study.exclude_samples(is_control, "borrowed"), folder / "trios")
    controls = study.exclude_samples(~is_control, "our own")
    _vcf(folder / "controls.vcf.gz", controls.samples["IID"], vcf_records(controls.variants, calls(controls)))
    _mhc(folder, np.random.default_rng(0))


def _vcf(path, people, records):
    path.write_bytes(gzip.compress(write_vcf(path, people, records).read_bytes()))


def _mhc(folder, rng, size=300):
    """Cases and controls with HLA types, and SNPs beside them."""
    names = [f"person{number}" for number in range(size)]
    types = pd.DataFrame({f"{gene}.{copy}": rng.choice(ALLELES, size) for gene in GENES for copy in (1, 2)})
    drb1 = types[["DRB1.1", "DRB1.2"]].to_numpy()
    status = (rng.logistic(size=size) < 1.5 * (drb1 == "04:01").sum(axis=1) - 1).astype(int)
    people = pd.DataFrame(
        {"FID": names, "IID": names, "father": "0", "mother": "0", "sex": 2, "code": status + 1}
    )
    tabs = {"sep": "\t", "index": False}
    people[["IID"]].assign(status=status).to_csv(folder / "status.tsv", **tabs)
    people.join(types).to_csv(folder / "types.hped", header=False, **tabs)
    types.assign(response=np.where(status, "low", "high")).to_csv(folder / "types.tsv", **tabs)
    (folder / "alignments").mkdir()
    proteins = {f"DRB1*{name}": f"MVCLGDTRPRFLWQ{one}KFECH" for name, one in zip(ALLELES, "LVG", strict=True)}
    (folder / "alignments" / "DRB_prot.txt").write_text(protein_alignment(proteins, leader=4))

    haplotypes = rng.binomial(1, 0.3, (40, size, 2))
    ids = ["rs2187668", *(f"snp{number}" for number in range(1, 40))]
    sites = pd.DataFrame(
        {"variant_id": ids, "chromosome": "6", "base_pair_location": 32_400_000 + 5000 * np.arange(40)}
    )
    snps = bm.Cohort.from_arrays(haplotypes.sum(axis=2), people[["FID", "IID"]].assign(status=status), sites)
    write_bed(snps, folder / "snps")
    phased = [
        f"6 {site.base_pair_location} {site.variant_id} A G GT " + " ".join(f"{a}|{b}" for a, b in pairs)
        for site, pairs in zip(sites.itertuples(), haplotypes, strict=True)
    ]
    _vcf(folder / "phased.vcf.gz", names, phased)
    markers = [
        f"6 {32_650_000 + place} HLA_DRB1*{allele} A T GT "
        + " ".join(f"{a:d}|{b:d}" for a, b in (drb1 == allele).tolist())
        for place, allele in enumerate(ALLELES)
    ]
    _vcf(folder / "imputed.vcf.gz", names, phased + markers)
