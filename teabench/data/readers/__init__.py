"""The label formats that ship with teabench."""
