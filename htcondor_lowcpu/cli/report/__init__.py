"""What run histories say: who stalled, and what other rules would have held."""
