"""GitHub, Gitea and Forgejo: their issues and pull requests as tasks, and approved work sent to them."""
