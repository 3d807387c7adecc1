"""Which of HTCondor's CPU figures can be trusted. docs/accounting.md is the reference.

`formats` tells what a `source` holds and picks its reader. Job ads go to `job_ads`, and events
through `runs` to `logged_jobs`. Both give a `findings.Job`, which `summary` or `export` prints.
"""
