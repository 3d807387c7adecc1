"""Reading what a job does from /proc and the cgroup file systems."""
