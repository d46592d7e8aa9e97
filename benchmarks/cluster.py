"""Throwaway PostgreSQL servers and a pooler on loopback, for the store's tests and benchmarks."""

import contextlib
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

USER = "postgres" if os.geteuid() == 0 else None  # neither server runs as root


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def postgres_programs() -> Path | None:
    """The folder that holds the server's programs, which Debian keeps off the PATH."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=""
    )
    return Path(found).resolve().parent if found else None


def pooler_program() -> str | None:
    return shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")


class Cluster:
    """A new cluster or, with `primary`, a standby that holds what that one has so far."""

    def __init__(self, folder: Path, primary: "Cluster | None" = None) -> None:
        self._folder = folder
        self.port = free_port()
        self.password = primary.password if primary else secrets.token_hex()
        (secret := folder / "password").write_text(self.password)
        _hand_over(folder)
        if primary:
            # Without -R it follows nobody, like a standby that has been cut off.
            self._run("pg_basebackup", "--no-sync", "-cfast", "-d", primary.url("postgres"))
            (folder / "data" / "standby.signal").touch()
        else:
            self._run("initdb", "--no-sync", "-Ugermane", "-Ascram-sha-256", f"--pwfile={secret}")

    def start(self) -> None:
        # Killed processes lose nothing that the kernel holds, and with fsync recovery is slow.
        options = f"-h 127.0.0.1 -p {self.port} -c unix_socket_directories= -c fsync=off"
        self._run("pg_ctl", "start", "--wait", "-l", "log", "-o", options)

    def crash(self) -> None:
        """Stop with no checkpoint, so that the next start has to recover."""
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def promote(self) -> None:
        self._run("pg_ctl", "promote", "--wait")

    def url(self, database: str) -> str:
        return f"postgresql://germane:{self.password}@127.0.0.1:{self.port}/{database}"

    def new_database(self) -> str:
        """The URL of an empty database."""
        import psycopg

        name = f"store_{secrets.token_hex(6)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def _run(self, program: str, *arguments: str) -> None:
        command = [postgres_programs() / program, "-D", "data", *arguments]
        subprocess.run(command, cwd=self._folder, user=USER, check=True, stdout=subprocess.DEVNULL)


class Pooler:
    """PgBouncer in transaction mode, which hands its server connections round in turn."""

    def __init__(self, folder: Path, cluster: Cluster, size: int) -> None:
        self._folder = folder
        self._size = size
        self._password = cluster.password
        self.port = free_port()
        (folder / "users").write_text(f'"germane" "{cluster.password}"')
        self._configure(cluster)
        _hand_over(folder)
        self.process = subprocess.Popen([pooler_program(), "-q", "ini"], cwd=folder, user=USER)

    def url(self, direct: str) -> str:
        """The URL, through the pooler, of the database at `direct`."""
        database = direct.rpartition("/")[2]
        return f"postgresql://germane:{self._password}@127.0.0.1:{self.port}/{database}"

    def switch_to(self, cluster: Cluster) -> None:
        """Change servers, and keep the clients' connections."""
        import psycopg

        self._configure(cluster)
        with psycopg.connect(self.url("pgbouncer"), autocommit=True) as console:
            console.execute("RELOAD")
            console.execute("WAIT_CLOSE")

    def await_ready(self) -> None:
        for _ in range(500):
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
                return
            time.sleep(0.02)
        raise TimeoutError("PgBouncer did not start")

    def _configure(self, cluster: Cluster) -> None:
        settings = {
            "listen_addr": "127.0.0.1",
            "listen_port": self.port,
            "unix_socket_dir": "",
            "auth_type": "scram-sha-256",
            "auth_file": "users",
            "admin_users": "germane",
            "pool_mode": "transaction",
            "default_pool_size": self._size,
            "server_round_robin": 1,
        }
        lines = ["[databases]", f"* = host=127.0.0.1 port={cluster.port}", "[pgbouncer]"]
        lines += [f"{name} = {value}" for name, value in settings.items()]
        (self._folder / "ini").write_text("\n".join(lines) + "\n")


@contextlib.contextmanager
def running_cluster(primary: Cluster | None = None) -> Iterator[Cluster]:
    with tempfile.TemporaryDirectory() as folder:
        cluster = Cluster(Path(folder), primary)
        cluster.start()
        try:
            yield cluster
        finally:
            cluster.crash()


@contextlib.contextmanager
def running_pooler(cluster: Cluster, size: int = 3) -> Iterator[Pooler]:
    with tempfile.TemporaryDirectory() as folder:
        pooler = Pooler(Path(folder), cluster, size)
        try:
            pooler.await_ready()
            yield pooler
        finally:
            pooler.process.kill()
            pooler.process.wait()


def _hand_over(folder: Path) -> None:
    for path in (folder, *folder.iterdir()) if USER else ():
        shutil.chown(path, USER)
