"""From samples to verdicts: sample, ledger, facts, guards. No clock, no I/O and no HTCondor."""
