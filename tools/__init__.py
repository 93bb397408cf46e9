"""Maintainers' commands, which the Makefile runs. They do not ship."""
