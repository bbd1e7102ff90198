"""How far a leader is from having won: `Contest`, and a file for each way to judge it."""
