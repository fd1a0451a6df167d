"""Judge the model against a site's own labels and targets."""
