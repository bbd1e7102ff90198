"""The worlds of the variance bandits, and the problem that one poses."""
