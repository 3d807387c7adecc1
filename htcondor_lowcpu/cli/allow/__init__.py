"""Giving jobs more time, whether they are queued, running or held for a stall."""
