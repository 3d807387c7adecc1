"""Mail to owners about jobs that are on course for a hold, or were held."""
