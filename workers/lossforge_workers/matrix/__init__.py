"""A table as the matrices that training reads: its columns, their target encoding, and where the rows are kept."""
