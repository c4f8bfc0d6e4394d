"""The audit of a vertical job."""
