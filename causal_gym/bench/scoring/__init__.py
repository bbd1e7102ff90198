"""What a benchmark measures: one file for each score. A kind of bandit lists those that apply to it."""
