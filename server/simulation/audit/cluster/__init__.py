"""The audit of a cluster job."""
