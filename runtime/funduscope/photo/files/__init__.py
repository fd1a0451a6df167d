"""Read a photograph's file: its format, its pixels and what it says of itself."""
