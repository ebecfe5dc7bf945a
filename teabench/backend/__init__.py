"""What depends on the device: precision, CUDA graphs, fast CPU routes and tensor files."""
