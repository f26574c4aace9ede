"""The steps of running jobs: what they have saved, and when they are suspended."""
