"""Hold HTCondor jobs that have stopped using the CPU."""

__version__ = "1.3.0"
