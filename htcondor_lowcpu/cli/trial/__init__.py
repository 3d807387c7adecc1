"""Trying the rule on a local command, without HTCondor."""
