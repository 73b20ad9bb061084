"""Looking after an installation: backups, upgrades, pruning and its health."""
