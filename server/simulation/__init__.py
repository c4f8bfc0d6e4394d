"""Simulated fleets: the same apps as in a deployment, with every device on this machine."""
