"""`condor_lowcpu status`: the pool's running jobs, as a table, JSON or metrics."""
