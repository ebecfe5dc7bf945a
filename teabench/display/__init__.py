"""Tables and text in each output format."""
