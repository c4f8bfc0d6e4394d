"""The server's half of vertical training."""
