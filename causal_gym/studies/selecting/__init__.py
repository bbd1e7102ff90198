"""`select`: which covariates a study should pay for. Start reading at `selection.py`."""
