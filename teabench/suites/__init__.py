"""A suite is a task, a default protocol and a set of tables."""
