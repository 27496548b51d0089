from itertools import pairwise
from math import asin, cos, radians, sin, sqrt
from random import Random

import pytest

from streamapi.demo.airports import AIRPORTS, GreatCircle
from streamapi.demo.flights import random_flight

BY_CODE = {airport.code: airport for airport in AIRPORTS}


def haversine_miles(a, b):
    north, east = radians(b.lat - a.lat), radians(b.lon - a.lon)
    chord = sin(north / 2) ** 2 + cos(radians(a.lat)) * cos(radians(b.lat)) * sin(east / 2) ** 2
    return 2 * 3440.065 * asin(sqrt(chord))


def test_new_york_to_london_leaves_north_east_and_arrives_south_east():
    path = GreatCircle(BY_CODE["KJFK"], BY_CODE["EGLL"])
    assert path.miles == pytest.approx(2991, abs=5)
    assert path.at(0)[2] == pytest.approx(51.4, abs=0.5)
    assert path.at(path.miles)[2] == pytest.approx(108, abs=0.5)


def test_flights_go_from_runway_to_runway_at_the_speed_they_report():
    random = Random(1)
    for _ in range(200):
        flight = random_flight(random)
        for airborne, airport in (0, flight.origin), (flight.seconds, flight.destination):
            assert haversine_miles(flight.fix(airborne), airport) < 0.01
            assert flight.fix(airborne).feet == airport.elevation
        track = [flight.fix(airborne) for airborne in range(0, flight.seconds, 60)]
        assert max(fix.feet for fix in track) == flight.cruise_feet
        rates = [fix.feet_per_minute for fix in track]
        assert rates == sorted(rates, reverse=True)
        for before, after in pairwise(track):
            knots = (before.knots + after.knots) / 2
            assert haversine_miles(before, after) * 60 == pytest.approx(knots, rel=0.03)
            assert abs(after.feet - before.feet) <= 1800
