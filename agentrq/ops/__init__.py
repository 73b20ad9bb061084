"""Looks after an installation: backups, upgrades and its health."""
