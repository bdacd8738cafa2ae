"""From samples to the points of a chart."""

from kuntur_web.samples import Sample, chart_points


def samples(times):
    """Two jobs finish each second."""
    return [Sample(at, 7, 3, 0, 2 * at, 50.0, 25.0) for at in times]


def test_a_day_of_samples_makes_few_points_of_the_span_asked_for():
    points = chart_points(samples(range(0, 86_400, 15)), [], 3600)
    assert 80 < len(points) < 100
    assert points[0]["at"] >= 86_385 - 3600
    assert {(point["idle"], point["per_minute"]) for point in points} == {(7, 120)}


def test_the_first_sample_has_no_throughput():
    assert [point["per_minute"] for point in chart_points(samples([500]), [], 900)] == [0]


def test_there_is_a_gap_where_the_pool_was_lost():
    points = chart_points(samples([0, 10, 60, 70]), [15], 900)
    assert [point and point["at"] for point in points] == [0, 10, None, 60, 70]
