"""A visit under way: whose it is, and the photographs gathered so far."""
