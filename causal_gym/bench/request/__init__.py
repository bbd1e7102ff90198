"""What a user asks for: environments, agents, settings and sweeps, checked and made into a plan."""
