"""The HTML report and the reproducibility checklist."""
