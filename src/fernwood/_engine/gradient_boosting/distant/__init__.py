"""Boosting on rows that other machines hold: each is a `host`, and one `leader` decides.

Hosts have consecutive ranges of the rows, cut between blocks, and all that they sum is integers.
So the trees are those of one machine, however many hosts there are.
"""
