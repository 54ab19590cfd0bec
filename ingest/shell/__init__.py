"""What the text of a shell command says about the files that it reads and writes."""
