"""All that runs as root, and nothing else."""
