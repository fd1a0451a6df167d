"""The `bench` command: how fast and how accurate a bundle is on this machine."""

import funduscope  # noqa: F401, as it keeps released import paths working
