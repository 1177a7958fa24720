"""One module for each stage that users run."""
