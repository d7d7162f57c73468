"""Finds a model's tiktoken vocabulary without ever waiting for the network. tiktoken's own download has no deadline."""

import asyncio
import hashlib
import logging
import os
import tempfile
import threading
from pathlib import Path

from harness.model.model import Model
from harness.model.tokens import ESTIMATE, Counter

LOAD_SECONDS = 10

# Each file's size and SHA-256, by which it is known under whatever name tiktoken has stored it.
_FILES = {
    "cl100k_base": (1_681_126, "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7"),
    "o200k_base": (3_613_922, "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d"),
}

_loaded: dict[tuple[str, str], Counter] = {}
_fetched: set[str] = set()
_lock = threading.Lock()


async def counter_for(model: Model) -> Counter:
    name, folder = vocabulary_of(model.name), _cache_folder()
    counter = _loaded.get((name, folder)) or await asyncio.to_thread(load, name)
    if counter is ESTIMATE and model.is_remote and folder and name not in _fetched:
        _fetched.add(name)
        _load_in_background(name, folder)
    return counter


def vocabulary_of(model: str) -> str:
    # Not tiktoken's own table, which would have to be imported even where no vocabulary is at hand.
    newer = ("gpt-4o", "gpt-4.", "gpt-5", "gpt-6", "gpt-oss", "chatgpt-", "o1", "o3", "o4")
    return "o200k_base" if model.rpartition("/")[2].lower().startswith(newer) else "cl100k_base"


def load(name: str) -> Counter:
    folder = _cache_folder()
    with _lock:
        # tiktoken would answer a missing or damaged file with a download.
        if (name, folder) not in _loaded and _is_cached(name, folder):
            _load_in_background(name, folder).join(LOAD_SECONDS)
        return _loaded.setdefault((name, folder), ESTIMATE)


def _cache_folder() -> str:
    """The one that tiktoken reads. An empty name switches its cache off."""
    named = os.environ.get("TIKTOKEN_CACHE_DIR", os.environ.get("DATA_GYM_CACHE_DIR"))
    try:
        return f"{tempfile.gettempdir()}/data-gym-cache" if named is None else named
    except OSError:  # the disk is full
        return ""


def _is_cached(name: str, folder: str) -> bool:
    size, digest = _FILES[name]
    try:
        # A copy under a name that a person chose is one that tiktoken would not find.
        stored = (each for each in Path(folder).iterdir() if each.name.isalnum())
        alike = (each for each in stored if each.is_file() and each.stat().st_size == size)
        return bool(folder) and any(hashlib.sha256(each.read_bytes()).hexdigest() == digest for each in alike)
    except OSError:
        return False


def _load_in_background(name: str, folder: str) -> threading.Thread:
    def work() -> None:
        # Not `get_encoding`, whose lock a download that hangs would keep from the application too.
        from tiktoken import Encoding
        from tiktoken_ext.openai_public import ENCODING_CONSTRUCTORS

        try:
            encode = Encoding(**ENCODING_CONSTRUCTORS[name]()).encode_ordinary
        except (OSError, ValueError) as error:
            logging.getLogger("harness").info("The vocabulary %s could not be fetched: %s", name, error)
        else:
            _loaded[name, folder] = Counter(name, lambda text: len(encode(text)))

    thread = threading.Thread(target=work, name="harness-vocabulary", daemon=True)
    thread.start()
    return thread


def _forget_other_threads() -> None:
    """A forked child has neither the thread that held the lock nor the one that was fetching."""
    global _lock
    _lock = threading.Lock()
    _fetched.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_other_threads)
