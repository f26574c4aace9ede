"""Errors, records, policies and settings: plain values that do no I/O."""
