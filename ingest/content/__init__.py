"""Files as bytes: their paths, hashes and patches."""
