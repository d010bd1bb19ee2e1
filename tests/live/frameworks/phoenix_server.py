"""A real Arize Phoenix, on loopback."""

import json
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.request import ProxyHandler, Request, build_opener

from harness import ENVS, HERE, Failure, Home, install, while_running
from model import Json

OFFLINE = {
    "PHOENIX_HOST": "127.0.0.1",
    "PHOENIX_TELEMETRY_ENABLED": "false",
    "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
    "PHOENIX_DISABLE_AGENT_ASSISTANT": "true",
    "PHOENIX_ENABLE_MCP_SERVER": "false",
    "PHOENIX_ALLOWED_SANDBOX_PROVIDERS": "NONE",
}
STORE_SECONDS = 30


def fetch(request: Request | str) -> bytes:
    with build_opener(ProxyHandler({})).open(request, timeout=STORE_SECONDS) as response:
        return response.read()


@contextmanager
def phoenix(home: Home) -> Iterator[str]:
    """Yields its address."""
    install("phoenix")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    home.variables |= {**OFFLINE, "PHOENIX_PORT": str(port), "PHOENIX_WORKING_DIR": str(home.folder / "data")}
    with home.running("phoenix", ENVS / "phoenix/bin/python", HERE / "apps/phoenix_serve.py", "serve") as process:
        for _ in while_running(process):
            with suppress(OSError):
                fetch(f"{url}/healthz")
                break
        else:
            raise Failure(f"Phoenix exited {process.returncode}: see phoenix.log")
        yield url


def send(url: str, project: str, protobuf: bytes, total: int) -> list[Json]:
    """Posts a trace of `total` spans, and returns them once Phoenix has stored them all."""
    headers = {"content-type": "application/x-protobuf", "x-project-name": project}
    try:
        fetch(Request(f"{url}/v1/traces", protobuf, headers))
    except OSError as error:
        raise Failure(f"Phoenix did not take {project}: {error}") from error
    spans: list[Json] = []
    for _ in range(STORE_SECONDS):
        time.sleep(1)
        with suppress(OSError):  # There is no such project until its first span is stored.
            spans = json.loads(fetch(f"{url}/v1/projects/{project}/spans?limit=1000"))["data"]
        if len(spans) == total:
            return spans
    raise Failure(f"Phoenix has {len(spans)} of the {total} spans of {project}")
