"""One model of what each source of genotypes can get wrong.

A source is a set of people who were typed or imputed together. At each variant, it adds an offset to all of
its people's genotypes. The offset cancels in comparisons within the source, such as transmissions, and biases
comparisons between sources. It is usually small, and now and then gross.

- `layout` says which sources there are, and `measuring` compares people of like status across them.
- `errors` learns from the whole genome how the small offsets vary, by source and imputation quality.
- `echo` asks whether a hit's neighbours in LD repeat it, as they do for a real effect.
- `trust` puts these together, as a bias and a variance for each variant's score, and a verdict.
"""
