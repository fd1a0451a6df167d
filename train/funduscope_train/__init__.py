"""Training for Funduscope's networks. Needs the `train` extra."""

import funduscope  # noqa: F401, as it keeps released import paths working
