"""Models whose variables are numbers, and whose interventions set them anywhere in a range."""
