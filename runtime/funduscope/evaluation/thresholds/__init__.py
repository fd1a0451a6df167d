"""Choose thresholds on a site's own patients."""
