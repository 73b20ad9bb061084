"""Where results and notices go: webhooks, and channels such as e-mail and Slack."""
