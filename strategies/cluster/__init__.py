"""The server's half of cluster gossip."""
