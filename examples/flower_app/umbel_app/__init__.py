"""Umbel as a Flower app. docs/flower.md shows how to run it."""
