"""Flights follow great circles between these airports, on a spherical Earth."""

from math import acos, atan2, cos, degrees, hypot, radians, sin
from typing import NamedTuple

EARTH_RADIUS_NM = 3440.065


class Airport(NamedTuple):
    code: str
    name: str
    lat: float
    lon: float
    elevation: int  # feet

    def unit_vector(self) -> tuple[float, float, float]:
        lat, lon = radians(self.lat), radians(self.lon)
        return cos(lat) * cos(lon), cos(lat) * sin(lon), sin(lat)


AIRPORTS = (
    Airport("KJFK", "New York Kennedy", 40.640, -73.779, 13),
    Airport("KLGA", "New York LaGuardia", 40.777, -73.873, 21),
    Airport("KBOS", "Boston Logan", 42.363, -71.006, 19),
    Airport("KORD", "Chicago O'Hare", 41.977, -87.908, 680),
    Airport("KATL", "Atlanta", 33.637, -84.428, 1026),
    Airport("KMIA", "Miami", 25.795, -80.290, 9),
    Airport("KIAH", "Houston Bush", 29.984, -95.341, 96),
    Airport("KDEN", "Denver", 39.862, -104.673, 5434),
    Airport("KLAX", "Los Angeles", 33.942, -118.408, 128),
    Airport("KSFO", "San Francisco", 37.619, -122.375, 13),
    Airport("KSEA", "Seattle-Tacoma", 47.450, -122.312, 432),
    Airport("CYUL", "Montréal Trudeau", 45.471, -73.741, 118),
    Airport("MMUN", "Cancún", 21.037, -86.877, 22),
    Airport("SBGR", "São Paulo Guarulhos", -23.436, -46.473, 2461),
    Airport("EGLL", "London Heathrow", 51.478, -0.461, 83),
    Airport("EIDW", "Dublin", 53.421, -6.270, 242),
    Airport("LFPG", "Paris de Gaulle", 49.010, 2.548, 392),
    Airport("EHAM", "Amsterdam Schiphol", 52.308, 4.764, -11),
    Airport("EDDF", "Frankfurt", 50.033, 8.571, 364),
    Airport("LSZH", "Zürich", 47.458, 8.548, 1417),
    Airport("LEMD", "Madrid Barajas", 40.472, -3.561, 1998),
    Airport("LIRF", "Rome Fiumicino", 41.800, 12.239, 14),
    Airport("EKCH", "København Kastrup", 55.618, 12.656, 17),
    Airport("BIKF", "Keflavík", 63.985, -22.606, 171),
    Airport("OMDB", "Dubai", 25.253, 55.364, 62),
    Airport("WSSS", "Singapore Changi", 1.359, 103.989, 22),
    Airport("RJTT", "Tokyo Haneda (羽田)", 35.553, 139.781, 21),
    Airport("RKSI", "Seoul Incheon", 37.463, 126.439, 23),
    Airport("YSSY", "Sydney", -33.946, 151.177, 21),
    Airport("NZAA", "Auckland", -37.008, 174.792, 23),
)


class GreatCircle:
    """This is the shortest way between two different airports."""

    def __init__(self, origin: Airport, destination: Airport) -> None:
        start, end = origin.unit_vector(), destination.unit_vector()
        arc = acos(sum(a * b for a, b in zip(start, end, strict=True)))
        self.miles = arc * EARTH_RADIUS_NM
        self._start = start
        self._ahead = tuple((b - a * cos(arc)) / sin(arc) for a, b in zip(start, end, strict=True))

    def at(self, miles: float) -> tuple[float, float, float]:
        """Returns latitude, longitude and true course, in degrees, after so many nautical miles."""
        angle = miles / EARTH_RADIUS_NM
        c, s = cos(angle), sin(angle)
        (ax, ay, az), (bx, by, bz) = self._start, self._ahead
        x, y, z = ax * c + bx * s, ay * c + by * s, az * c + bz * s
        # Both are the components of the velocity, times the cosine of the latitude.
        east, north = ax * by - ay * bx, bz * c - az * s
        return (
            degrees(atan2(z, hypot(x, y))),
            degrees(atan2(y, x)),
            degrees(atan2(east, north)) % 360,
        )
