"""What a clone of a repository adds to the record: its checkpoints, its identity, its commits and content."""
