"""What the commands do: puts the parts together."""
