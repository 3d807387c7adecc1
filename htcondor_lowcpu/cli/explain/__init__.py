"""What `condor_lowcpu explain` finds out about a job, and how it puts it."""
