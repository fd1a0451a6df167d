"""Visits, from the first photograph to the saved result and its exports."""
