"""All that differs between classification and detection. Other code asks a task, never which one it has."""
