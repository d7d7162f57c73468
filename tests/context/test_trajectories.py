import pytest

from support.shared import DATA, needs_data
from support.trajectories import play


@pytest.mark.unmeasured
@needs_data
@pytest.mark.parametrize("variant", ["classic", "default"])
@pytest.mark.parametrize("path", sorted((DATA / "trajectories").glob("*.json")), ids=lambda path: path.stem)
async def test_a_real_conversation_reaches_its_last_turn_in_a_tight_window(path, variant):
    played = await play(path, variant)
    assert (played.finished, played.invalid, played.mended) == (True, [], [])
