"""Datastores and datasets: what they are, and how they reach a job and come back."""
