"""From samples to verdicts, one way: sample, ledger, facts, guards. No clock and no I/O."""
