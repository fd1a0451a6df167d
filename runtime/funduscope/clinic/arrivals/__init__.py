"""Every file that comes, by each of the ways in, and the inbox."""
