"""Blame: which recorded edit wrote each line of a file.

Suppose that the record holds three edits of pay.py, and that a person has since added a comment:

    edit A, exact:       creates the file, with `def charge(order):` and `post(order)`
    edit B, a fragment:  -post(order)  +post(order, timeout=5)
    edit C, exact:       pastes `def refund(order): ...`, which the same prompt cut from shop.py

1. Load the record (`record`): every edit of the file, in all its clones and under its earlier names.

2. Replay the edits in order (`replay`). A version of the file is a list of lines (`lines`), and each line
   carries its author. Lines are compared by their key, which is their text without its layout.

3. An exact edit applies its patch (`turns`), and is the author of the lines that it adds. A has two lines.

4. A fragment shows too little to be applied, so its added lines are put by as claims (`fragments`).
   B claims `post(order, timeout=5)`.

5. Whenever the file is not what the last edit left, the two versions are compared (`alignment`). Lines that
   stayed keep their author, even if they were reformatted. Before C, `def charge(order):` stays A's. Then
   the claims are looked for among the other lines, the newest first, so `post(order, timeout=5)` is B's.

6. Lines that are still untraced are looked for among passages that were cut or written earlier (`moves`).
   A run of lines that is too long or too well placed to be chance keeps the author that it had there.

7. The content that was asked about is the last version, and steps 5 and 6 apply to it too. Nothing explains
   the person's comment, so it has no author.

8. Fingerprints of the lines show which other files they may have come from (`record`). They lead to
   shop.py, so its edits join the record and the replay runs again (`tracing`). Now step 6 finds `refund`
   where C's prompt cut it, and it keeps the author that it had in shop.py.

9. If the edits were imported, the commits that git names for the lines settle what is still in doubt
   (`witness`).

10. Each author's prompt, agent and commit are looked up (`answer`).

Without content, a file that is known only in fragments is pieced together first (`partial`). A replay runs in
a thread that gives way to other work (`pacing`).

Steps 1 to 8 need not start from edit A. After a slow blame the projector stores the replay's state
(`stored`). If an exact edit D then arrives, the next blame loads only the lines as C left them, and applies
D. If a person has changed the file too, it loads the whole stored replay, because step 6 needs its passages.
"""
