"""The commands on tables: train, predict and compare."""
