"""Durable steps, and the signals that they wait for."""
