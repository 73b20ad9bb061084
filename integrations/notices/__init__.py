"""Tells people by e-mail, Slack and other services that something needs them."""
