"""From a run configuration to a frozen job, and from a job to its printed plan."""
