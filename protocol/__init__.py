"""What both sides must agree on. No I/O and no Flower."""
