"""A million days of generated jobs through the ledger and the guards. A wrong verdict ends it."""

from collections import Counter

from ..unit.lives import replay

DAYS = 1_000_000
INTERVALS = (10, 300, *[3600] * 6)  # Long intervals make the days; a ledger scales with them.

if __name__ == "__main__":
    seen, seed = Counter(), 0
    while seen["seconds"] < DAYS * 86400:
        seen += replay(seed := seed + 1, INTERVALS)
        if seed % 1000 == 0:
            print(f"{seen['seconds'] / 86400:,.0f} job-days, {seen['holds']:,} holds", end="\r")
    print(
        f"{seen['seconds'] / 86400:,.0f} job-days, {seen['samples']:,} samples, "
        f"{seen['holds']:,} holds, {seen['resumed']:,} restarts: no verdict wrong or late"
    )
