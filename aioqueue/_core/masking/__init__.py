"""Hides secrets from pages, the command line and the log. What is stored stays as it is."""
