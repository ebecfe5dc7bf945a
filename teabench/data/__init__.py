"""From a folder of photos to split records and cached pixels."""
