"""Real PostgreSQL, PgBouncer and Temporal servers on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import psycopg

from support.cli import wait_for
from support.services import binary, free_port


class PostgresServer:
    def __init__(self, syncs=True):
        """Syncing guards only against a crash of the machine, so tests do without it, and benchmarks keep it."""
        self._settings = "" if syncs else " -c fsync=off -c full_page_writes=off"
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"))
        self._program, self.port = binary(*map(str, debian[-1:]), "pg_ctl"), free_port()
        self._user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        self._folder = tempfile.mkdtemp()
        if self._user:
            shutil.chown(self._folder, self._user)

    def __enter__(self):
        self._control("initdb", "-o", "--auth=trust --username=harness --no-sync --encoding=UTF8")
        options = f"-p {self.port} -h 127.0.0.1 -k {self._folder}{self._settings}"
        self._control("start", "-o", options, "-l", f"{self._folder}/log")
        return self

    def __exit__(self, *_):
        self._control("stop", "-m", "immediate")
        shutil.rmtree(self._folder)

    def restart(self, as_standby=False):
        """As after a crash."""
        if as_standby:
            Path(self._folder, "data", "standby.signal").touch()
        self._control("restart", "-m", "immediate", "-l", f"{self._folder}/log")

    def new_database(self):
        name = f"d{uuid.uuid4().hex}"
        self._execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def drop_database(self, url):
        self._execute(f"DROP DATABASE IF EXISTS {url.rpartition('/')[2]} WITH (FORCE)")

    def _url(self, database):
        return f"postgresql://harness:not-to-be-shown@127.0.0.1:{self.port}/{database}"

    def _execute(self, sql):
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(sql)

    def _control(self, *arguments):
        command = [self._program, "-D", f"{self._folder}/data", "-w", *arguments]
        subprocess.run(command, user=self._user, cwd=self._folder, check=True, stdout=subprocess.DEVNULL)


@contextmanager
def pgbouncer(url, sessions=2):
    """Yields the URL of the same database behind PgBouncer in transaction mode, which hands out sessions in turn."""
    address, port = urlsplit(url), free_port()
    program, user = binary("pgbouncer", "/usr/sbin/pgbouncer"), "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        Path(folder, "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={address.port} user={address.username}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            f"pool_mode = transaction\ndefault_pool_size = {sessions}\nserver_round_robin = 1\n"
        )
        with subprocess.Popen([program, "-q", "pgbouncer.ini"], user=user, cwd=folder) as process:
            try:
                wait_for(lambda: _is_listening(port))
                yield url.replace(f":{address.port}/", f":{port}/")
            finally:
                process.kill()


@contextmanager
def temporal_server():
    """Yields its address."""
    port = free_port()
    command = [binary("temporal"), "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            wait_for(lambda: _is_listening(port))
            ready = [command[0], "workflow", "count", "--address", f"127.0.0.1:{port}"]
            wait_for(lambda: subprocess.run(ready, capture_output=True, check=False).returncode == 0)
            yield f"127.0.0.1:{port}"
        finally:
            process.kill()


def _is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False
