"""On an access point: copies of the output of jobs that are about to be held."""
