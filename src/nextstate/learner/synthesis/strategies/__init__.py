"""Ways to take a target apart. The table at the end of `solver` says which suit each kind of value.

A strategy takes a solver, a target and a base: the expression that the target is a changed form
of, or None. It has the solver find the parts, and yields candidates, which the solver checks.
"""
