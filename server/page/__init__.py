"""The operator's page: live from `umbel serve`, and as each run's report.html."""
