from tests.harness.undo_simulation import simulate


def test_a_short_simulation_loses_nothing_and_does_not_refuse_everything(server, tmp_path):
    counts, faults = simulate(server, tmp_path, undos=60)
    assert faults == []
    assert counts["whole"] > counts["undos"] / 3
    assert counts["refused"]
