"""Linear models with soft interventions."""
