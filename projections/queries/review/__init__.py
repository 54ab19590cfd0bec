"""A change as the requests that made it: which edit wrote or removed each line, and what each edit served."""
