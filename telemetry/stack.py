"""Runs the stack from installed binaries, on 127.0.0.1, until interrupted. docs/stack.md has the settings."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

import httpx

TELEMETRY = Path(__file__).resolve().parent
ROOT = TELEMETRY.parent
STATE = Path(os.environ.get("HARNESS_HOME") or ".harness").resolve() / "stack"
PORTS = {"Prometheus": 9090, "Alertmanager": 9093, "Jaeger": 16686, "Grafana": 3000, "metrics": 9464}
START_SECONDS = 60
STOP_SECONDS = 15


class NotStarted(Exception):
    pass


@dataclass
class Launch:
    command: list[str]
    ready_path: str
    env: dict[str, str] = field(default_factory=dict)


def port(name: str) -> int:
    variable = f"HARNESS_{name.upper()}_PORT"
    given = os.environ.get(variable) or str(PORTS[name])
    if not (given.isdecimal() and 0 < int(given) < 65536):
        sys.exit(f"{variable} is {given!r}, which is not a port from 1 to 65535.")
    return int(given)


def address(name: str) -> str:
    return f"127.0.0.1:{port(name)}"


def links() -> dict[str, str]:
    defaults = {
        "HARNESS_GRAFANA_URL": f"http://localhost:{port('Grafana')}",
        "HARNESS_JAEGER_URL": f"http://localhost:{port('Jaeger')}",
        "HARNESS_RUNBOOK_URL": f"http://localhost:{port('Prometheus')}/user/alerts.md",
    }
    return {name: os.environ.get(name) or default for name, default in defaults.items()}


def find(name: str) -> str | None:
    return shutil.which(name) or shutil.which(name, path=ROOT / ".cache" / "services" / "bin")


def program(*names: str) -> str:
    if found := next(filter(None, map(find, names)), None):
        return found
    raise NotStarted(f"{' or '.join(names)} is not on the PATH or in .cache/services/bin.")


def prometheus(folder: Path) -> Launch:
    found = program("prometheus")
    # A copy, since the targets differ from those in containers.
    config = folder / "config"
    shutil.rmtree(config, ignore_errors=True)
    shutil.copytree(TELEMETRY / "prometheus", config)
    for file, name in {"exporter.yml": "metrics", "alertmanager.yml": "Alertmanager"}.items():
        (config / "targets" / file).write_text(json.dumps([{"targets": [address(name)]}]))
    flags = [
        f"--config.file={config / 'prometheus.yml'}",
        f"--storage.tsdb.path={folder / 'data'}",
        "--enable-feature=exemplar-storage,expand-external-labels",
        f"--web.user-assets={ROOT / 'docs'}",
        f"--web.listen-address={address('Prometheus')}",
        f"--web.external-url=http://localhost:{port('Prometheus')}",
    ]
    return Launch([found, *flags], "/-/ready", links())


def alertmanager(folder: Path) -> Launch:
    start = ["sh", str(TELEMETRY / "alertmanager" / "start.sh"), str(folder)]
    flags = [
        f"--web.listen-address={address('Alertmanager')}",
        f"--web.external-url=http://localhost:{port('Alertmanager')}",
    ]
    return Launch([*start, program("alertmanager", "prometheus-alertmanager"), *flags], "/-/ready")


def jaeger(folder: Path) -> Launch:
    if not find("jaeger") and (old := find("jaeger-all-in-one")):
        takes_otlp = b"otlp" in subprocess.run([old, "--help"], capture_output=True, check=False).stdout
        lack = "cannot read our configuration" if takes_otlp else "has no OTLP receiver, so it would get no spans"
        raise NotStarted(f"this jaeger-all-in-one {lack}. Install Jaeger 2, whose program is named jaeger.")
    env = {"JAEGER_DATA": str(folder), "JAEGER_LISTEN_HOST": "127.0.0.1"}
    return Launch([program("jaeger"), "--config", str(TELEMETRY / "jaeger" / "config.yml")], "/", env)


def grafana(folder: Path) -> Launch:
    found = Path(program("grafana")).resolve()
    prefix = found.parents[1]  # of a release archive, or of a package
    home = prefix if (prefix / "conf" / "defaults.ini").exists() else prefix / "share" / "grafana"
    lines = (TELEMETRY / "grafana" / "settings.env").read_text().splitlines()
    env = dict(line.split("=", 1) for line in lines if line.startswith("GF_")) | {
        "GF_SERVER_HTTP_ADDR": "127.0.0.1",
        "GF_SERVER_HTTP_PORT": str(port("Grafana")),
        "GF_PATHS_DATA": str(folder),
        "GF_PATHS_PLUGINS": str(folder / "plugins"),
        "GF_PATHS_PROVISIONING": str(TELEMETRY / "grafana" / "provisioning"),
        "GF_LOG_MODE": "console",
        "GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH": str(ROOT / "dashboards" / "json" / "health.json"),
        "DASHBOARDS_PATH": str(ROOT / "dashboards" / "json"),
        "PROMETHEUS_URL": f"http://{address('Prometheus')}",
    }
    return Launch([str(found), "server", f"--homepath={home}"], "/api/health", env | links())


SERVERS: dict[str, Callable[[Path], Launch]] = {
    "Alertmanager": alertmanager,
    "Prometheus": prometheus,
    "Jaeger": jaeger,
    "Grafana": grafana,
}


def start(name: str, stack: ExitStack) -> "subprocess.Popen[bytes]":
    require_free_port(name)
    launch = SERVERS[name](STATE / name.lower())
    with log(name).open("wb") as output:
        process = subprocess.Popen(launch.command, env=os.environ | launch.env, stdout=output, stderr=output)
    stack.callback(stop, process)
    deadline = time.monotonic() + START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if httpx.get(f"http://{address(name)}{launch.ready_path}", trust_env=False).is_success:
                return process
        time.sleep(0.1)
    stop(process)
    raise NotStarted(last_words(name))


def require_free_port(name: str) -> None:
    """Otherwise another program's answer would pass for this one's."""
    try:
        socket.create_server(("127.0.0.1", port(name))).close()
    except OSError:
        raise NotStarted(f"port {port(name)} is not free. Choose another in HARNESS_{name.upper()}_PORT.") from None


def stop(process: "subprocess.Popen[bytes]") -> None:
    process.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(STOP_SECONDS)
    process.kill()


def log(name: str) -> Path:
    return STATE / f"{name.lower()}.log"


def last_words(name: str) -> str:
    last = log(name).read_text(errors="replace").strip().rpartition("\n")[2]
    return f"{log(name)} ends with {last!r}"


def main() -> None:
    for name in PORTS:
        port(name)  # a bad setting is refused before anything starts
    for number in (signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):  # Windows has no SIGHUP
        signal.signal(number, lambda *_: sys.exit(0))
    STATE.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # the journal's folder is private
    STATE.mkdir(exist_ok=True)
    with ExitStack() as stack:
        running = {}
        for name in SERVERS:
            try:
                running[name] = start(name, stack)
                print(f"{name}: http://{address(name)}", flush=True)
            except NotStarted as reason:
                print(f"{name} was not started: {reason}", flush=True)
        if not running:
            sys.exit("Nothing could be started.")
        print(f"Metrics come from `harness serve --metrics-port {port('metrics')}`. Ctrl-C stops all.", flush=True)
        while not (ended := [name for name, process in running.items() if process.poll() is not None]):
            time.sleep(0.5)
        sys.exit(f"{ended[0]} stopped: {last_words(ended[0])}")


if __name__ == "__main__":
    main()
