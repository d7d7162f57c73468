"""Starts plain_server.py, and reads the notes that it leaves in the test's folder."""

import asyncio
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from harness import McpServer

SCRIPT = str(Path(__file__).with_name("plain_server.py"))


def entry(*faults, **options):
    return {"command": sys.executable, "args": ["-S", SCRIPT, *faults], **options}


def plain(*faults, name="plain", **options):
    return McpServer(name, **entry(*faults, **options))


def noted(file):
    return Path(file).read_text().splitlines() if Path(file).exists() else []


def survivors():
    assert noted("pids")
    alive = []
    for pid in noted("pids"):
        with suppress(psutil.NoSuchProcess):
            alive += [pid] * (psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE)
    return alive


async def until(condition):
    async with asyncio.timeout(90):
        while not condition():
            await asyncio.sleep(0.02)
