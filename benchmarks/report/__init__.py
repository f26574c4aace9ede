"""Turns the figures into a table, a chart and a JSON file."""
