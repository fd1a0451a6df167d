"""The papers' losses, each written as its equation."""
