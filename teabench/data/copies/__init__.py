"""Finding the images that show one photo, by their content alone."""
