"""Installs and runs the programs that a test needs."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
ENVS = Path(os.environ.get("BATON_LIVE_ENVS", ROOT / "target/live")).resolve()

PATIENCE_SECONDS = 180

# Apps inherit only PATH, so no real key or address reaches them.
APP_VARIABLES = {
    "USER": "tester",
    "OPENAI_API_KEY": "sk-loopback",
    "ANTHROPIC_API_KEY": "sk-loopback",
    "GOOGLE_API_KEY": "loopback",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LANGSMITH_TRACING": "false",
    "DO_NOT_TRACK": "1",
}


class Failure(Exception):
    pass


def expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise Failure(otherwise)


def call(*command: str | Path, **options: Any) -> str:
    words = " ".join(map(str, command))
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, **options)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Failure(f"cannot run `{words}`: {error}") from error
    expect(done.returncode == 0, f"`{words}` exited {done.returncode}:\n{(done.stdout + done.stderr)[-3000:]}")
    return done.stdout


def install(env: str) -> None:
    folder = ENVS / env
    pins = HERE / ("package-lock.json" if env == "node" else f"requirements/{env}.txt")
    installed = ENVS / f"{env}.pins"
    expect(env != "node" or shutil.which("node"), "this case needs Node.js, and node is not on PATH")
    if folder.exists() and installed.exists() and installed.read_bytes() == pins.read_bytes():
        return
    print(f"installing {pins.name} in {folder}", file=sys.stderr)
    installed.unlink(missing_ok=True)
    folder.mkdir(parents=True, exist_ok=True)
    if env == "node":
        shutil.copy(HERE / "package.json", folder)
        shutil.copy(pins, folder)
        call("npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", cwd=folder)
    else:
        call(sys.executable, "-m", "venv", "--clear", folder)
        call(folder / "bin/python", "-m", "pip", "install", "--quiet", "--no-deps", "-r", pins)
    shutil.copy(pins, installed)


def build() -> Path:
    if binary := os.environ.get("BATON"):
        return Path(shutil.which(binary) or binary).resolve()
    call("cargo", "build", "--bin", "baton", "--target-dir", "target", cwd=ROOT)
    return ROOT / "target/debug/baton"


class Home:
    """The folder of one test, which is also the home of all that it runs."""

    def __init__(self, binary: Path, name: str) -> None:
        self.binary = binary
        self.folder = ENVS / "runs" / name
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)
        self.variables = {**APP_VARIABLES, "PATH": os.environ["PATH"], "HOME": str(self.folder)}

    def baton(self, *arguments: str) -> str:
        return call(self.binary, *arguments, cwd=self.folder, env=self.variables, timeout=PATIENCE_SECONDS)

    def show(self, file: str) -> dict[str, Any]:
        return json.loads(self.baton("show", file, "--json"))

    @contextmanager
    def running(self, name: str, *command: str | Path) -> Iterator[subprocess.Popen[bytes]]:
        with (self.folder / f"{name}.log").open("w") as log:
            process = subprocess.Popen(
                command,
                cwd=self.folder,
                env=self.variables,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            yield process
        finally:
            if process.poll() is None:
                process.terminate()  # Baton ends its app.
                process.wait()


def while_running(process: subprocess.Popen[bytes]) -> Iterator[None]:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while process.poll() is None:
        expect(time.monotonic() < deadline, f"the app still runs after {PATIENCE_SECONDS} s")
        yield
        time.sleep(0.2)
