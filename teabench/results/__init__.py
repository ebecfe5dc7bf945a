"""Result files: their format, their place on disk and their verification."""
