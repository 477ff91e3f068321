"""Tables of people: phenotypes, pedigrees, covariates and strata."""
