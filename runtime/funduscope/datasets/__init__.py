"""Labelled photographs: label files, published layouts and splits."""
