"""Undo's engine: it merges recorded versions with the files on this machine, and writes the result."""
