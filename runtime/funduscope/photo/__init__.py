"""From a file to the square crop of the retina that the networks take."""
