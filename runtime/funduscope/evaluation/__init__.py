"""Label files, metrics and calibration, shared by training and `bench`."""
