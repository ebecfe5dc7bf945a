"""Latency, throughput, memory and FLOPs, measured by the same rules for every model."""
