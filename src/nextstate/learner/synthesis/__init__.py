"""Learning a world of JSON states, or a trace, as small programs: one for each tool.

From rows to a program:

1. `learner` keeps a sample of the rows. `examples` turns each into a tool's name, its arguments
   and what is to be predicted. `vocabulary` tells a world's own words from one episode's names.
2. `holdout` sets some episodes aside, has each tool's rules fitted, and records their accuracy.
3. `fitting` puts a tool's examples in a `table`. `columns/` fills that with the values of small
   expressions over the state and the arguments, the cheapest first.
4. `fitting` groups the rows by outcome. For each group's next state, reply, reward and ending,
   `solver` tries the columns, and then the `strategies/`, which solve a target part by part.
5. `guards` orders tests that choose among the outcomes. The tests come from `conditions` and
   `quantifiers`. `expectations` adds those under which a rule may be trusted.
6. The result is a `program` of `expressions`, which call `operators`. `source` writes it as Python,
   which `predictor` runs, and `wording` writes it in English. Both use `effects` and `naming`.

`work` is the search's budget, and `values` has small helpers. The costs of columns and tests are
on one scale: a field of a record adds 0.2, another operator about 1, and an unlikely one 2 or 3.
"""
