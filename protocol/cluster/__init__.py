"""What the server and the devices agree on in cluster gossip."""
