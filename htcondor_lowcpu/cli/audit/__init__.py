"""Which of HTCondor's CPU figures can be trusted. docs/accounting.md is the reference.

`decoding` turns bytes into text, which a `source` cuts into records.
`formats` tells what a `source` holds and picks its reader. Job ads go to `job_ads`, and the runs
of event logs and epoch histories to `logged_jobs`. Both apply `findings.CHECKS` and give a
`findings.Job`, which `summary` or `export` prints.
"""
