"""Backups, and checks of the records and of the machine."""
