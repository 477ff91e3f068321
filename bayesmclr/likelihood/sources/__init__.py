"""One model of what each source of genotypes can get wrong."""
