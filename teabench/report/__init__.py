"""Leaderboards, as a pure function of result files."""
