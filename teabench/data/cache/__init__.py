"""Decoded photos, unpacked archives and downloads, kept between commands."""
