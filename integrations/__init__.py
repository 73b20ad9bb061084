"""Work in and out of AgentRQ."""
