"""Tables, file formats and plots, made from records."""
