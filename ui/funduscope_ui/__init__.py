"""The command line and the kiosk. Neither holds any screening logic."""
