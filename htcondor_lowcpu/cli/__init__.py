"""The condor_lowcpu command: one module for each subcommand, and what they share."""
