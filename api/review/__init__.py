"""`backstory review`: a diff from git, divided among the requests that made it, and its formats."""
