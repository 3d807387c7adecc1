"""The run history: one JSON line for each finished run."""
