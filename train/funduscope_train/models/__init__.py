"""The networks. Each takes RGB from 0 to 255, shaped (batch, 3, size, size)."""
