"""Real programs that stand in front of Backstory or of Postgres, with a certificate for `localhost`."""

import os
import shutil
import subprocess
from contextlib import contextmanager

import pytest

from tests.harness.server import listening, wait_until


def installed(name):
    if not (program := shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")):
        pytest.skip(f"{name} is not installed")
    return program


def make_certificate(folder):
    """Writes `tls.key` and `tls.crt`, which is its own authority."""
    request = "req -x509 -newkey rsa:2048 -nodes -days 2 -keyout tls.key -out tls.crt -subj /CN=localhost"
    command = [installed("openssl"), *request.split(), "-addext", "subjectAltName=DNS:localhost"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder / "tls.crt"


@contextmanager
def running(command, port, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            wait_until(lambda: process.poll() is not None or listening(port))
            yield
        finally:
            process.kill()
