"""HLA alleles and residues: reading them, and the analyses that HLA studies report."""
