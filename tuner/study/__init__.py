"""The run loop and the store."""
