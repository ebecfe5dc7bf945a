"""Generators of the synthetic demo datasets."""
