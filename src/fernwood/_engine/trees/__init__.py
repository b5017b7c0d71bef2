"""Decision trees: `split` searches one node, `grow` builds a tree, and `predict` uses many.

`structure`, `leaves` and `tree` hold a fitted tree. They and `predict` need no training code.
"""
