"""Which slot ads to print, and when."""
