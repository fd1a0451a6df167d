"""What patients are screened for."""
