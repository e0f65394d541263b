"""A pattern served as an A2A agent."""
