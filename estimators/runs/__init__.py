"""Workspaces, experiments and runs, and the supervisor that sees each run to its true status."""
