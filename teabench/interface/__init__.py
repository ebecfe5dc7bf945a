"""What a model's plugin is written against."""
