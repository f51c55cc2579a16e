"""A real Redis server, in a temporary folder and reached only by a socket there."""

import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

PASSWORD = "s3cret-Pa55word"


@contextmanager
def running_redis():
    """Gives the server's URL."""
    assert shutil.which("redis-server"), "These tests need Redis. Install it, and put redis-server on the PATH."
    # Not pytest's folder, whose path is too long for a socket.
    with tempfile.TemporaryDirectory(prefix="lockgate-redis-") as folder:
        socket = Path(folder, "socket")
        command = ["redis-server", "--port", "0", "--unixsocket", socket, "--save", "", "--requirepass", PASSWORD]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert any("ready to accept" in line.lower() for line in server.stdout), "Redis did not start."
                yield f"unix://:{PASSWORD}@{socket}"
            finally:
                server.kill()


@contextmanager
def client_of(url):
    """A connection, as another program would have."""
    import redis

    with redis.Redis.from_url(url) as client:
        yield client
