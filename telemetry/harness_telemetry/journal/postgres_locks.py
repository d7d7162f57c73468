"""The advisory locks that let PostgreSQL's writers commit side by side, and tell a follower how far it may read.

Every transaction holds the writers' lock, alone or shared. Those that share it commit in any order, so an event can
become visible after one with a higher position. As it begins, each of them therefore announces its *floor*: the
highest position that it can see, which is below any that it will get. It does so by holding a lock with that number,
which every role can see, and which goes when the transaction ends, however it ends.

One that holds the lock alone needs no floor, since nothing commits before it does. That is how every transaction of
an earlier release holds it, so such writers can share a journal with these. Its followers know no floors, and cannot.
"""

from zlib import crc32

STALLED_SECONDS = 5

# Any numbers that other programs are unlikely to choose.
_WRITERS = 0x6861726E
_FLOORS = 0x6861 << 48

_LAST = "(SELECT coalesce(max(position), 0) FROM events)"
_HELD = (
    "locktype = 'advisory' AND granted AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
)

ALONE = f"SELECT pg_advisory_xact_lock({_WRITERS})"
# The snapshot is taken before the locks are read. So whoever has a position below the last has ended, or shows here.
LAST_AND_FLOOR = f"""
SELECT {_LAST}, min(number - {_FLOORS}), pg_is_in_recovery()
FROM (SELECT (classid::bigint << 32) | objid::bigint AS number FROM pg_locks WHERE {_HELD} AND objsubid = 1) locks
WHERE number >= {_FLOORS}"""
# A frozen process must not hold up the others. It wakes to a closed connection, and tries again.
EVICT = f"""
SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE {_HELD} AND objid = {_WRITERS}
AND wait_event_type = 'Client' AND state_change < now() - interval '{STALLED_SECONDS} s'"""


def shared(subject: str) -> str:
    """Subjects with the same checksum merely take turns."""
    locks = [f"pg_advisory_xact_lock_shared({_WRITERS})"]
    if subject:
        locks.append(f"pg_advisory_xact_lock({_WRITERS}, {crc32(subject.encode(errors='replace')) >> 1})")
    locks.append(f"pg_advisory_xact_lock_shared({_FLOORS} + {_LAST})")  # last, so that no follower waits for a waiter
    return "; ".join(f"SELECT {each}" for each in locks)
