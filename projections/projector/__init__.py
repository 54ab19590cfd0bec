"""What carries the log into the views: the worker, rebuilds, `verify` and the purge after an erasure."""
