"""docker-compose.yml as Compose itself resolves it. No container is started."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from support.services import binary
from support.shared import ROOT

ALWAYS = {"jaeger", "prometheus", "alertmanager", "grafana", "relay", "relay-host"}
PROFILES = {"": set(), "agent": {"exporter", "agent"}, "demo": {"exporter", "traffic"}}
PROFILES["fleet"] = {"postgres", "temporal", "fleet-exporter", "worker"}


def config(*flags, profile="*", **settings):
    command = [binary("docker-compose"), "--file", ROOT / "docker-compose.yml", "--env-file", os.devnull]
    env = os.environ | {"COMPOSE_PROFILES": profile} | settings
    done = subprocess.run([*command, "config", *flags], env=env, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def services(**choices):
    return json.loads(config("--format=json", **choices))["services"]


def published(found):
    return {
        (port.get("host_ip"), int(port["published"])) for service in found.values() for port in service.get("ports", [])
    }


@pytest.mark.parametrize("profile", PROFILES)
def test_each_profile_is_valid_and_adds_its_services(profile):
    assert {"", *config("--profiles").split()} == set(PROFILES)
    assert set(services(profile=profile)) == ALWAYS | PROFILES[profile]


def test_ports_are_published_on_loopback_only():
    found = services()
    assert published(found) == {("127.0.0.1", port) for port in (3000, 4317, 4318, 5432, 7233, 8233, 9090, 9093, 16686)}
    # On the host's network, whatever listens is published.
    (on_host,) = (service for service in found.values() if service.get("network_mode") == "host")
    assert re.findall(r"(\w+)-LISTEN", on_host["command"][0]) == ["UNIX", "UNIX"]


def test_links_follow_the_ports():
    ports = {"JAEGER": 20001, "PROMETHEUS": 20002, "GRAFANA": 20003, "ALERTMANAGER": 20004}
    found = services(**{f"HARNESS_{name}_PORT": str(port) for name, port in ports.items()})
    assert published(found) == {("127.0.0.1", port) for port in (4317, 4318, 5432, 7233, 8233, *ports.values())}
    links = found["prometheus"]["environment"]
    assert links["HARNESS_JAEGER_URL"] == found["grafana"]["environment"]["HARNESS_JAEGER_URL"]
    assert [links[f"HARNESS_{name}_URL"] for name in ("JAEGER", "RUNBOOK", "GRAFANA")] == [
        "http://localhost:20001",
        "http://localhost:20002/user/alerts.md",
        "http://localhost:20003",
    ]


def test_images_are_pinned():
    images = {service["image"] for service in services().values() if "build" not in service}
    assert len(images) == 7
    assert [image for image in images if not re.search(r"(:v?\d+(\.\d+){2,}|postgres:\d+\.\d+)$", image)] == []
    (base,) = re.findall(r"^FROM (\S+)", (ROOT / "Dockerfile").read_text(), re.MULTILINE)
    assert re.fullmatch(r"python:3\.\d+-slim", base)  # a release line, so that a rebuild takes security fixes


def test_mounted_paths_exist_and_are_read_only():
    mounts = [each for service in services().values() for each in service["volumes"] if each["type"] == "bind"]
    assert mounts
    assert [each for each in mounts if not (Path(each["source"]).exists() and each.get("read_only"))] == []


def test_every_server_has_a_health_check_and_a_volume():
    for name, service in services().items():
        if name not in ("agent", "traffic", "worker"):
            assert service["healthcheck"]["test"], name
            assert "volume" in {each["type"] for each in service["volumes"]}, name


def test_prometheus_targets_are_names_that_its_container_knows():
    found = services()
    known = {*found, *(link.partition(":")[2] for link in found["prometheus"]["links"])}
    groups = [yaml.safe_load(file.read_text())[0] for file in (ROOT / "telemetry/prometheus/targets").iterdir()]
    hosts = {target.partition(":")[0] for group in groups for target in group["targets"]}
    assert {"exporter", "alertmanager"} < hosts <= known
