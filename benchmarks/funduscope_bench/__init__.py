"""The `bench` command: how fast and how accurate a bundle is on this machine."""
