"""The questions that the views answer. Every one passes through `Scope`."""
