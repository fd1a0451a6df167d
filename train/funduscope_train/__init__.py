"""Training for Funduscope's networks. Needs the `train` extra."""
