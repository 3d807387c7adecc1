"""HTCondor's side: ads, knobs, a job's rule, slot attributes and the configuration's wiring."""
