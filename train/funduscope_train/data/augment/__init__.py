"""Changes to a photograph beyond flips and colour."""
