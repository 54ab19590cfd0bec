from tests.bench.attribution import attribution_figures


def test_a_short_simulation_finds_the_right_authors(server, tmp_path):
    """The sources differ between Python releases, and one line is a large share of so few."""
    figures = attribution_figures(server, tmp_path, seeds=[1, 2], steps=16)
    assert figures["counts"]["by_agents"] > 30
    assert figures["right"] >= 0.99, figures["mistakes"]
    assert figures["found"] >= 0.97, figures["mistakes"]
