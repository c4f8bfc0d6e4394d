"""What both sides must agree on, and the few helpers that they share. No Flower."""
