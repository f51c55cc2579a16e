"""Records a case's model calls, and replays them.

A recording is a JSON file for each case and repeat. A reply is replayed only to the very request that got it.
"""

from lockgate.evals.recording.calls import StaleRecording
from lockgate.evals.recording.stored import file_name
from lockgate.evals.recording.tape import MODES, Mode, Tape

__all__ = ["MODES", "Mode", "StaleRecording", "Tape", "file_name"]
