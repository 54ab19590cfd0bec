"""Recording what a shell command does to files.

Before the command, `watching` reads what it may reach and `snapshot` notes the state of each worktree. After
it, `snapshot` finds what differs, `history` takes out what git brought in, `effects` keeps apart what is the
command's own and what only changed meanwhile, and `unrecorded` says if a part of its work was out of sight.
"""
