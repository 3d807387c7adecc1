"""`condor_lowcpu config`: the wiring for wherever this copy is installed."""
