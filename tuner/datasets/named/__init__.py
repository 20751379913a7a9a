"""The datasets that have a name, each with its published protocol."""
