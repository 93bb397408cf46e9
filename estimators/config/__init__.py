"""What a user can edit and save: run configurations, environments, packages and the catalogue."""
