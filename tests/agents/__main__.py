"""`python -m tests.agents [--newest] [pytest's arguments]` runs the tests on the real agents.

Everything is downloaded first. The tests then run in namespaces of their own, where there is no network but
loopback, and where no process outlives them.
"""

import os
import sys
from pathlib import Path

from sql.private.programs import Account, find_programs
from tests.agents.programs import install_agents

arguments = [argument for argument in sys.argv[1:] if argument != "--newest"]
os.environ["BACKSTORY_TEST_AGENTS"] = str(install_agents(newest="--newest" in sys.argv))
os.environ.pop("BACKSTORY_TEST_DATABASE_URL", None)  # it would be out of reach
find_programs(Account(os.geteuid(), os.getegid()), None)

as_user = ["--map-current-user", "--keep-caps"] if os.geteuid() else []
namespaces = ["unshare", *as_user, "--net", "--pid", "--mount-proc", "--kill-child"]
pytest = [sys.executable, "-m", "pytest", str(Path(__file__).parent), *arguments]
script = 'PATH="$PATH:/usr/sbin" ip link set lo up && "$@"; exit $?'  # the shell stays, to reap orphans
os.execvp("unshare", [*namespaces, "sh", "-c", script, "sh", *pytest])
