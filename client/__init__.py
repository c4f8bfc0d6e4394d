"""The device's half of both protocols, its data and its stored state."""
