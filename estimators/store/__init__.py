"""Settings, the folders of a workspace, and the files that users and the library store."""
