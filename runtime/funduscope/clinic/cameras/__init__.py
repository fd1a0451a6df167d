"""The clinic's cameras: knowing, calibrating and watching them."""
