"""What the data say of each arm's mean: `Beliefs`, and a file for each form that they take."""
