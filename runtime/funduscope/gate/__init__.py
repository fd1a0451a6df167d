"""Decide whether a photograph can be judged, and find its landmarks and side."""
