"""Other ways to do Funduscope's work, timed beside it where they are installed."""
