"""Images, loaders, protocols and tuning sets."""
