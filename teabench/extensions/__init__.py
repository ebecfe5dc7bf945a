"""The hooks, and finding and scaffolding plugins."""
