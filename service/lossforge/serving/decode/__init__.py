"""Short cuts from a body to cells, for values that need no parsing.

They pass by `lossforge.tables`, and must give what that gives. They never refuse anything: at the first value that is
not plain they raise `NotPlain`, and the tables take over.
"""
