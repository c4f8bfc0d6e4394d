"""What the server and the parties agree on in vertical training."""
