"""`umbel audit`: what each role could infer from the messages of a short simulated run."""
