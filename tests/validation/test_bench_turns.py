"""A row's time is the median of turns, so that one slow spell decides nothing."""

from clvet.validation.bench.contest import Contest
from clvet.validation.bench.kernels import Measured
from clvet.validation.bench.peers.base import Answer
from clvet.validation.bench.peers.worker import PeerFailed
from clvet.validation.bench.results import Group, Status, Timing


class Scripted:
    def __init__(self, name, *times):
        self.name, self._times = name, list(times)

    def call(self, action):
        if not self._times:
            raise PeerFailed("its process died")
        return self._times.pop(0)


def test_each_contender_gets_its_median_and_a_peer_that_dies_leaves_a_gap():
    later = iter([{"host": 1.0}, {"host": 2.0}])
    measured = Measured("rows", {"host": 9.0}, 100, 1, None, lambda: next(later))
    answers = {Scripted("steady", 30.0, 4.0): Answer(3.0, "nchw"), Scripted("dying", 1.0): Answer(1.0)}
    contest = Contest(Timing("row", "id", Group.MAIN, Status.TIMED), measured, answers)
    contest.take_turn()
    contest.take_turn()
    result = contest.result()
    assert (result.ms, result.peers) == (2.0, {"steady": 4.0})
    assert (result.stand_ins, result.gaps) == ({"steady": "nchw"}, {"dying": "its process died"})
