"""Who the patients are: finding, correcting and erasing them."""
