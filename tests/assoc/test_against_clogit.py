"""The screen beside R's survival::clogit and PLINK's TDT."""

import io
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2

import bayesmclr as bm
from bayesmclr.io import write_bed
from bayesmclr.likelihood.fitting import Regressions
from bayesmclr.likelihood.terms import Terms
from tests.oracles.score import possible_children
from tests.studies import draw_genotypes, matched_study, spoiled


def r_table(code, table=None):
    reading = "" if table is None else "d <- read.csv(file('stdin'));"
    script = f"suppressMessages(library(survival)); {reading} write.csv({{{code}}}, row.names=FALSE)"
    given = None if table is None else table.to_csv(index=False)
    done = subprocess.run(["Rscript", "-e", script], input=given, capture_output=True, text=True, check=True)
    return pd.read_csv(io.StringIO(done.stdout))


@pytest.mark.peer("Rscript")
def test_the_likelihood_peaks_where_clogits_does_on_infert():
    infert = r_table("infert")
    terms = Terms.gather(np.arange(len(infert)), infert["stratum"].to_numpy(), infert["case"].to_numpy() == 1)
    predictors = infert[["spontaneous", "induced"]].to_numpy(float)[:, None]
    fit = Regressions(terms, predictors, np.zeros((len(infert), 1)), tested=2).maximise(np.zeros((1, 2)))
    assert fit.coefficients[0] == pytest.approx([1.9858755, 1.4090116], abs=2e-7)


@pytest.mark.peer("Rscript")
@pytest.mark.parametrize("adjusted", [False, True])
@pytest.mark.parametrize("shapes", [[(0, 1, 3), (0, 2, 1)] * 60, [(0, 3, 5), (0, 6, 4), (0, 15, 25)] * 6])
def test_scores_estimates_and_errors_equal_clogits(shapes, adjusted):
    rng = np.random.default_rng(1)
    genotypes = draw_genotypes(rng, shapes, 3, beta=np.array([[0.7], [-0.9], [1.8]]))
    cohort, strata = matched_study(shapes, genotypes if adjusted else spoiled(rng, genotypes, missing=0.05))
    long = strata.table.assign(y=(strata.table["role"] == "case") * 1)
    long[["x1", "x2", "x3"]] = cohort.genotypes.dosages(np.arange(3)).T
    long["age"] = rng.normal(50 + 6 * long["y"] + 3 * long["x1"].fillna(0), 10)
    long["site"] = rng.choice(["north", "south", "west"], len(long))
    covariates = "+ age + site" if adjusted else ""
    null = "coef(clogit(y ~ age + site + strata(stratum), d))" if adjusted else "NULL"
    theirs = r_table(
        f"""do.call(rbind, lapply(1:3, function(k) {{
            d$x <- d[[paste0('x', k)]]; model <- y ~ x {covariates} + strata(stratum)
            fit <- clogit(model, d, init=c(0, {null}))
            data.frame(beta=coef(fit)[1], se=sqrt(vcov(fit)[1, 1]),
                       score=fit$score, ratio=2 * diff(fit$loglik))
        }}))""",
        long,
    )
    ours = bm.screen(cohort, strata, covar=long[["FID", "IID", "age", "site"]] if adjusted else None).table
    assert ours["hit"].all()
    np.testing.assert_allclose(ours["z"] ** 2, theirs["score"], rtol=1e-4)
    np.testing.assert_allclose(ours["beta"], theirs["beta"], rtol=1e-5)
    np.testing.assert_allclose(ours["standard_error"], theirs["se"], rtol=1e-4)
    from_ratio = -np.log10(chi2.sf(theirs["ratio"], 1))
    np.testing.assert_allclose(ours["neg_log_10_lrt_p_value"], from_ratio, rtol=1e-5)


@pytest.mark.realdata
@pytest.mark.peer("Rscript")
def test_affected_siblings_get_clogits_robust_variance(data):
    cohort = bm.read(data / "t1d_families" / "t1d_families")
    ours = bm.screen(cohort, bm.Strata.from_trios(cohort)).loci.iloc[0]
    calls, (fathers, mothers) = (
        cohort.genotypes.calls(cohort.variant_positions([ours["variant_id"]]))[0],
        cohort.parents,
    )
    rows = []
    for child in np.flatnonzero(cohort.roles["role"] == "proband"):
        trio = calls[[child, fathers[child], mothers[child]]].tolist()
        if min(trio) >= 0 and trio[0] in (four := possible_children(*trio[1:])):
            rows += [
                (cohort.samples["FID"][child], child, x, k == four.index(trio[0])) for k, x in enumerate(four)
            ]
    long = pd.DataFrame(rows, columns=["family", "trio", "x", "y"]).astype({"y": int})
    theirs = r_table(
        """fit <- clogit(y ~ x + strata(trio) + cluster(family), d, method='efron')
        data.frame(beta=coef(fit), se=sqrt(fit$var[1, 1]),
                   naive=sqrt(fit$naive.var[1, 1]), score=fit$rscore)""",
        long,
    ).iloc[0]
    assert [ours["beta"], ours["standard_error"], ours["z"] ** 2] == pytest.approx(
        theirs[["beta", "se", "score"]].tolist(), rel=1e-5
    )
    assert theirs["se"] != pytest.approx(theirs["naive"], rel=0.01)


def one_family_a_trio(cohort):
    """PLINK lets a Mendel error drop the siblings who come later in the file, so give it each trio apart."""
    children = np.flatnonzero(cohort.roles["role"] == "proband")
    people = np.r_[children, cohort.parents[0][children], cohort.parents[1][children]]
    samples = cohort.samples.iloc[people].reset_index(drop=True).assign(FID=np.tile(children, 3).astype(str))
    samples.loc[len(children) :, ["father", "mother"]] = ""
    calls = cohort.genotypes.calls(np.arange(len(cohort.variants)))[:, people]
    # PLINK also counts a man's heterozygous X call as two alleles; to us it is an error.
    haploid = np.outer(cohort.variants["chromosome"] == "X", samples["sex"] == 1)
    return bm.Cohort.from_arrays(np.where(haploid & (calls == 1), -1, calls), samples, cohort.variants)


@pytest.mark.realdata
@pytest.mark.peer("plink1.9")
@pytest.mark.parametrize(
    "name",
    [
        "crohn_5q31/crohn_5q31",
        "t1d_families/t1d_families",
        "hapmap2_trios/hapmap2_trios",
        "hapmap3_asw_mxl_trios/hapmap3_asw_mxl_trios",
        "hapmap_chrx_trios/hapmap_chrx_trios",
        "hla_hapmap_ceu/HAPMAP_CEU",
    ],
)
def test_the_tdt_equals_plinks(data, tmp_path, name):
    cohort = bm.read(data / name)
    if not (cohort.roles["role"] == "proband").any():
        cohort = replace(cohort, samples=cohort.samples.assign(status=1.0 * (cohort.samples["father"] != "")))
    write_bed(one_family_a_trio(cohort), tmp_path / "trios")
    command = ["plink1.9", "--bfile", "trios", "--tdt", "--keep-allele-order", "--allow-no-sex"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    theirs = pd.read_csv(tmp_path / "plink.tdt", sep=r"\s+", dtype={"SNP": str}).set_index("SNP")
    ours = bm.screen(cohort, method="tdt").table.set_index("variant_id")
    ours = ours[~ours["chromosome"].isin(["Y", "MT"])]
    theirs = theirs.loc[ours.index]
    np.testing.assert_array_equal(ours[["transmitted", "untransmitted"]], theirs[["T", "U"]])
    np.testing.assert_allclose(ours["z"] ** 2, theirs["CHISQ"], rtol=1e-3)


@pytest.mark.realdata
def test_crohns_disease_gives_the_published_transmissions(data):
    table = bm.screen(bm.read(data / "crohn_5q31" / "crohn_5q31")).table
    expected = pd.read_csv(data / "crohn_5q31" / "plink19_expected.tdt", sep=r"\s+")
    np.testing.assert_allclose(
        table["z"] ** 2, (expected["T"] - expected["U"]) ** 2 / (expected["T"] + expected["U"]), rtol=1e-6
    )
    top = table.loc[table["neg_log_10_p_value"].idxmax()]
    assert top[["variant_id", "transmitted", "untransmitted"]].tolist() == ["IGR2063b_1", 37, 87]
