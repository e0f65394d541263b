"""Connections to other systems: MCP servers, A2A agents and OpenTelemetry."""
