"""Generated pictures that the gate must learn to refuse."""
