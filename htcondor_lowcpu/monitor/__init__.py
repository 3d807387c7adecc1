"""The startd cron job: find jobs, measure them, judge them and publish the result."""
