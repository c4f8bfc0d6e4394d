"""One ClientApp serves both strategies. Each SuperNode's --node-config names its invite and data."""

from umbel.client.supernode import supernode_app

app = supernode_app()
