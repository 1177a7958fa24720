"""Building and validating the shared task's submission archive."""
