"""Scoring against labels: metrics, calibration and plots."""
