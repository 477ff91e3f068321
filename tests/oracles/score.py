"""The conditional-logistic likelihood, written out literally."""

from itertools import combinations

import numpy as np


def subset_moments(x, cases, log_weights=None):
    """(log-likelihood, score, information) of one set, by listing every possible set of cases."""
    x = np.asarray(x, float)
    log_weights = np.zeros(len(x)) if log_weights is None else np.asarray(log_weights, float)
    subsets = [list(subset) for subset in combinations(range(len(x)), int(np.sum(cases)))]
    weights = np.array([np.exp(log_weights[subset].sum()) for subset in subsets])
    totals = np.array([x[subset].sum() for subset in subsets])
    probability = weights / weights.sum()
    mean = probability @ totals
    cases = np.asarray(cases, bool)
    return (
        log_weights[cases].sum() - np.log(weights.sum()),
        x[cases].sum() - mean,
        probability @ (totals - mean) ** 2,
    )


def possible_children(father, mother):
    """The four equally likely genotypes of a child."""
    alleles = {0: (0, 0), 1: (0, 1), 2: (1, 1)}
    return [one + other for one in alleles[father] for other in alleles[mother]]


def sets_at(genotypes, cohort, strata, pseudo_controls="complement"):
    """Each stratum's (values, is_case) at one autosomal variant. `genotypes` has NaN for no call."""
    row = {(fid, iid): k for k, (fid, iid) in enumerate(cohort.samples[["FID", "IID"]].to_numpy())}
    for _, members in strata.table.groupby("stratum"):
        has_control = (members["role"] == "control").any()
        shared = []
        for fid, iid, role in members[["FID", "IID", "role"]].to_numpy():
            own = genotypes[row[fid, iid]]
            if np.isnan(own):
                continue
            entries = [(own, role != "control")]
            if role == "proband":
                person = cohort.samples.iloc[row[fid, iid]]
                father, mother = (genotypes[row[fid, person[parent]]] for parent in ("father", "mother"))
                if not np.isnan(father + mother):
                    others = possible_children(father, mother)
                    if own not in others:
                        continue
                    others.remove(own)
                    if has_control and pseudo_controls == "complement":
                        others = [father + mother - own]
                    entries += [(value, False) for value in others]
                if not has_control:
                    yield tuple(zip(*entries, strict=True))
                    continue
            shared += entries
        if shared:
            yield tuple(zip(*shared, strict=True))


def literal_z(cohort, strata, code=lambda x: x, pseudo_controls="complement"):
    """The score statistic of every variant."""
    z = []
    for genotypes in cohort.genotypes.dosages(np.arange(len(cohort.variants))):
        sets = sets_at(genotypes, cohort, strata, pseudo_controls)
        _, score, variance = np.sum(
            [(0, 0, 0), *(subset_moments(code(np.array(x)), y) for x, y in sets)], axis=0
        )
        z.append(score / np.sqrt(variance) if variance > 1e-9 else np.nan)
    return np.array(z)


def exact_two_sided_p(sets, observed):
    """P(|score| >= |observed|), by convolving each set's distribution of the cases' allele total."""
    probability, mean = np.ones(1), 0.0
    for x, cases in sets:
        totals = [int(sum(subset)) for subset in combinations(x, int(np.sum(cases)))]
        probability = np.convolve(probability, np.bincount(totals) / len(totals))
        mean += np.mean(totals)
    return probability[np.abs(np.arange(len(probability)) - mean) >= abs(observed) - 1e-6].sum()


def clogit_of_long_table(long):
    """The estimate, its standard error and the score's z, by listing every choice of cases in each stratum.

    A family of one stratum that holds unrelated people has the model's variance, as does everyone in a
    study with no siblings. The others have their squared score.
    """
    x = long[["genotype", *long.filter(regex="^x_")]].to_numpy(float)
    offset = long["offset"].to_numpy() if "offset" in long else np.zeros(len(long))
    rows, stratum, observed = [], [], []
    for number, members in enumerate(long.groupby("stratum").indices.values()):
        cases = tuple(members[long["case"].to_numpy()[members] == 1])
        for chosen in combinations(members, len(cases)):
            rows.append(np.r_[x[[*chosen]].sum(axis=0), offset[[*chosen]].sum()])
            stratum.append(number)
            observed.append(chosen == cases)
    totals, offset, stratum = np.array(rows)[:, :-1], np.array(rows)[:, -1], np.array(stratum)
    starts = np.flatnonzero(np.diff(stratum, prepend=-1))
    family = long.groupby("stratum")["family"].first().to_numpy()
    shared = np.bincount(family)[family] > 1
    all_family = ~long["member"].isin(["case", "control"]).groupby(long["stratum"]).any().to_numpy()
    empirical = shared | (all_family & shared.any())

    def derivatives(coefficients):
        weights = np.exp(totals @ coefficients + offset)
        weights /= np.add.reduceat(weights, starts)[stratum]
        centred = totals - np.add.reduceat(totals * weights[:, None], starts)[stratum]
        scores, plain = centred[observed], ~empirical[stratum]
        by_family = np.array([scores[empirical & (family == one)].sum(axis=0) for one in {*family}])
        variance = (centred.T * weights * plain) @ centred + by_family.T @ by_family
        return scores.sum(axis=0), (centred.T * weights) @ centred, variance

    def fit(first):
        coefficients = np.zeros(totals.shape[1])
        for _ in range(12):
            score, information, _ = derivatives(coefficients)
            coefficients[first:] += np.linalg.solve(information[first:, first:], score[first:])
        score, information, variance = derivatives(coefficients)
        direction = np.linalg.inv(information)[0]
        return coefficients[0], direction @ score, np.sqrt(direction @ variance @ direction)

    (beta, _, error), (_, step, null_error) = fit(0), fit(1)
    return beta, error, step / null_error
