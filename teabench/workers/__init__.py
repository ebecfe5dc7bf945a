"""The processes that run networks, on this machine or on Ray."""
