from kuntur_proto.commands import Action


def test_max_materialize_bounds_the_jobs_in_play(schedd):
    schedd.submit(5, JobMaterializeLimit=2)
    assert schedd.matchable() == [0, 1]
    schedd.start(4)
    assert (schedd.running(), schedd.matchable()) == ([0, 1], [])
    schedd.finish(1, 1)
    assert (schedd.running(), schedd.matchable()) == ([0, 2], [])


def test_max_idle_lets_another_in_for_each_that_starts(schedd):
    schedd.submit(6, JobMaterializeMaxIdle=2)
    assert schedd.matchable() == [0, 1]
    schedd.start(3)
    assert (schedd.running(), schedd.matchable()) == ([0, 1, 2], [3, 4])


def test_held_jobs_keep_their_place_and_removed_ones_give_it_up(schedd):
    schedd.submit(6, JobMaterializeMaxIdle=2, JobStatus=5)
    schedd.act(Action.RELEASE, (1, 1), (1, 3), (1, 4))
    assert schedd.matchable() == [1]
    schedd.act(Action.REMOVE, (1, 2))
    assert schedd.matchable() == [1]
    schedd.act(Action.REMOVE, (1, 0))
    assert schedd.matchable() == [1, 3]


def test_a_limit_can_be_raised(schedd):
    schedd.submit(5, JobMaterializeLimit=1)
    schedd.edit(1, JobMaterializeLimit=3)
    assert schedd.matchable() == [0, 1, 2]
