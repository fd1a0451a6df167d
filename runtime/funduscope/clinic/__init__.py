"""What staff do: visits under way, exports and checks of the machine."""
