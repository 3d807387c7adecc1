"""What `condor_lowcpu check` looks at. Each function yields findings about one subject."""
