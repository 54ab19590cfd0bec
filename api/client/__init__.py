"""Asking a server from the user's machine, for the commands and the MCP relay."""
