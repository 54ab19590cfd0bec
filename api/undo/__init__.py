"""Takes recorded work out of the files of a worktree, and puts it back. `engine` is the way in."""
