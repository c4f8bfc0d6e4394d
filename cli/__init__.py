"""The `umbel` command."""
