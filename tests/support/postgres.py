"""A real, throwaway PostgreSQL server on loopback. Import the fixtures `postgres` and `postgres_url` to use it."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.support.needs import missing

PASSWORD = "correct-horse"


class Server:
    def __init__(self, programs, folder):
        self.programs, self.folder = programs, folder
        self.user = "postgres" if os.geteuid() == 0 else None  # the server refuses to run as root
        self.numbers = itertools.count()
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        (folder / "password").write_text(PASSWORD)
        if self.user:
            shutil.chown(folder, self.user)
        self.call("initdb", "--no-sync", "--no-locale", "-U", "tester", "-A", "password", "--pwfile", "password")

    def call(self, program, *arguments):
        command = [self.programs / program, "-D", "data", *arguments]
        subprocess.run(command, cwd=self.folder, user=self.user, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k '' -c fsync=off"
        self.call("pg_ctl", "start", "--log", "log", "-o", options)

    def stop(self):
        self.call("pg_ctl", "stop", "--mode", "fast")

    def url(self, database="postgres"):
        return f"postgresql://tester:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        import psycopg

        name = f"store{next(self.numbers)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)


@pytest.fixture(scope="session")
def postgres():
    initdb = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None) or shutil.which("initdb")
    if not initdb or not find_spec("psycopg"):
        missing("Install PostgreSQL and ctxfold's `postgres` extra to test the shared store.")
    with tempfile.TemporaryDirectory() as folder:
        server = Server(Path(initdb).parent, Path(folder))
        server.start()
        yield server
        server.stop()


@pytest.fixture
def postgres_url(postgres):
    """An empty database."""
    return postgres.new_database()
