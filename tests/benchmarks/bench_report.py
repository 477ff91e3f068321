"""A report and the GWAS Catalog's file, for a small study and for a screen of ten million variants."""

import pickle

import numpy as np
import pandas as pd
from scipy.special import log_ndtr

import bayesmclr as bm
from bayesmclr.assoc import Scan
from tests.benchmarks.harness import Row, timed_python


def large_scan(variants, seed, loci=600):
    """Null statistics, with `loci` peaks of 30 hits each."""
    rng, row = np.random.default_rng(seed), np.arange(variants)
    z, locus = rng.standard_normal(variants), np.zeros(variants, np.int64)
    peaks = np.linspace(0, variants - 100, loci).astype(int)[:, None] + np.arange(30)
    z[peaks], locus[peaks] = (
        rng.uniform(5, 7, peaks.shape) + rng.exponential(2, (loci, 1)),
        1 + np.arange(loci)[:, None],
    )
    strength = -(log_ndtr(-np.abs(z)) + np.log(2)) / np.log(10)
    locus = np.where((strength > 5) & (locus == 0), loci + 1 + row, locus)
    chromosome, place = np.divmod(row, -(-variants // 22))
    table = pd.DataFrame(
        {
            "variant_id": "rs" + pd.Series(row, dtype="int64[pyarrow]").astype(str),
            "chromosome": pd.array(np.arange(1, 23).astype(str), dtype=str).take(chromosome),
            "base_pair_location": 1 + 300 * place,
            "effect_allele": "A",
            "other_allele": "G",
            "effect_allele_frequency": rng.uniform(0.01, 0.99, variants),
            "beta": 0.05 * z,
            "standard_error": 0.05,
            "z": z,
            "neg_log_10_p_value": strength,
            "hit": locus > 0,
            "locus": pd.arrays.IntegerArray(locus, locus == 0),
        }
    )
    return Scan(table)


def run(folder, seed):
    cohort = bm.simulate(effects=[0.5, 0.5, -0.5], seed=seed).cohort
    ancestry = bm.eigenmap(cohort)
    strata = bm.match(cohort, ancestry)
    studies = {
        "500 trios, 2,200 others, 30,000 variants": [cohort, ancestry, strata, bm.screen(cohort, strata)],
        "a screen of 10,000,000 variants": [large_scan(10_000_000, seed)],
    }
    stored, page = folder / "results.pickle", folder / "report.html"
    load = f"import pickle; results = pickle.load(open({str(stored)!r}, 'rb'))"
    for size, results in studies.items():
        with stored.open("wb") as stream:
            pickle.dump(results, stream)
        timing = timed_python(f"{load}; bm.report({str(page)!r}, *results)", repeats=2)
        yield Row(f"Report: {size}", timing, remark=f"{page.stat().st_size / 1e6:.1f} MB file")
        timing = timed_python(f"{load}; bm.export({str(folder / 'export')!r}, *results, format='gwas-ssf')")
        yield Row(f"GWAS-SSF export: {size}", timing)
