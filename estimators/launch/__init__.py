"""What each kind of job needs in order to start: a command, and variables for its ranks."""
