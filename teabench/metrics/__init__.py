"""Scores and their uncertainty, computed from outcomes. Nothing here imports torch."""
