"""From a timeline of states to recent temporal patterns, and to where each of them holds.

Start at `pattern.py`. Then there are two ways in:

- `matcher` says which given patterns hold in which instances. `bulk` does that for thousands.
- `miner` finds patterns. It orders each instance's intervals (`sequences`), indexes what may come
  before each (`layout`), and grows patterns backward in time (`search`, `matches`, `counting`).
  `minimal` keeps those whose Bayesian `score` beats that of every suffix.

`words` gives a pattern its text, and `stored` is its JSON file.
"""
