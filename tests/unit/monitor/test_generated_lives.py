from collections import Counter

from ..lives import replay


def test_no_job_over_its_limit_is_stalled_and_every_hang_is_found_on_time():
    seen = sum(map(replay, range(150)), Counter())
    for event in (
        "holds",
        "hangs",
        "resumed",
        "Suspended",
        "Staging",
        "Unknown",
        "Working",
        "io",
        "mapping",
        "handed",
        "local-service",
        "uncounted-work",
    ):
        assert seen[event] > 100, event


def test_a_suspension_whose_only_sample_failed_delays_a_hold_by_no_more_than_its_length():
    assert replay(21205, (10, 300, *[3600] * 6))["holds"]
