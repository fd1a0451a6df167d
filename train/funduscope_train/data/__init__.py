"""From label files to batches of augmented crops."""
