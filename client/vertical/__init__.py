"""A data party's half of vertical training."""
