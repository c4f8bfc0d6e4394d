"""A device's half of cluster gossip."""
