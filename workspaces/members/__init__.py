"""Signing in, inviting people, and which workspaces each one sees."""
