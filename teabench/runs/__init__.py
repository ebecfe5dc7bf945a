"""Planning a leaderboard's runs and executing them, locally or on Ray."""
