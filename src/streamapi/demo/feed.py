"""The feed is seeded, and holds flight plans, departures, positions and arrivals."""

from collections import deque
from collections.abc import Iterator
from itertools import count
from random import Random

from streamapi.demo.flights import AIRLINES, Fix, random_flight

# Least valuable first.
SOURCES = ("public", "aireon", "acars")

# Three flights in ten have several views.
_VIEW_WEIGHTS = {
    "public": 66,
    "aireon": 4,
    "public aireon+public": 16,
    "public acars+public": 6,
    "public aireon+public acars+public": 8,
}
# By a view's best source: how it is reported, and the decimals of its positions.
_RECEIVERS = {
    "public": ("updateType\tradar\tfacility_name\tEn route radar", 3),
    "aireon": ("updateType\tsatellite\tfacility_name\tSpace-based ADS-B", 5),
    "acars": ("updateType\tdatalink\tfacility_name\tAirline datalink", 5),
}
_REMARKS = ("TCAS equipped", "RVSM approved", "ETOPS 180", "CPDLC", 'Say "heavy"', "RNP 4")
_WAYPOINTS = ("ALDOR", "BRISK", "CANTU", "DELVO", "ESKAR", "FINLO", "GORAM", "HALIX", "IRVEN")

REPORT_SECONDS = 5
_FILED_SECONDS_AHEAD = 60
# Lines a report, averaged over _VIEW_WEIGHTS.
_MEAN_VIEWS = sum(len(views.split()) * n for views, n in _VIEW_WEIGHTS.items()) / 100


class _Reporter:
    """Tells one flight's story, a message at a time."""

    def __init__(self, random: Random, serial: int, now: int, *, under_way: bool) -> None:
        self._flight = flight = random_flight(random)
        self._stage = "position" if under_way else "flightplan"
        self._takeoff = now + (
            -random.randrange(flight.seconds) if under_way else _FILED_SECONDS_AHEAD
        )
        [views] = random.choices(list(_VIEW_WEIGHTS), list(_VIEW_WEIGHTS.values()))
        self._views = [(view, *_RECEIVERS[view.split("+")[0]]) for view in views.split()]
        self._wind = random.randrange(360), random.randint(20, 120)
        airways = [
            f"{waypoint} J{random.randint(10, 99)}"
            for waypoint in random.sample(_WAYPOINTS, random.randint(4, 9))
        ]
        plan = {
            "id": f"{flight.ident}-{self._takeoff}-{serial:05}",
            "ident": flight.ident,
            "views": views,
            "orig": flight.origin.code,
            "dest": flight.destination.code,
            "orig_name": flight.origin.name,
            "dest_name": flight.destination.name,
            "operator": AIRLINES[flight.ident[:3]],
            "aircrafttype": flight.aircraft,
            "reg": flight.registration,
            "hexid": f"{random.randrange(0xA00001, 0xADF7C8):06X}",
            "squawk": f"{random.randrange(0o100, 0o7000):04o}",
            "route": " ".join([*airways, "DCT"]),
            "fdt": self._takeoff // 300 * 300,
            "edt": self._takeoff,
            "eta": self._takeoff + flight.seconds,
            "ete": flight.seconds,
            "filed_alt": flight.cruise_feet,
            "filed_speed": flight.cruise_knots,
            "orig_gate": f"{random.choice('ABCD')}{random.randint(1, 60)}",
            "dest_gate": f"{random.choice('ABCD')}{random.randint(1, 60)}",
            "remarks": random.choice(_REMARKS),
        }
        # Most of a line never changes, and joining it once makes millions of lines quick.
        self._plan = "\t".join(f"{key}\t{value}" for key, value in plan.items())

    @property
    def landed(self) -> bool:
        return self._stage == "arrival"

    def report(self, now: int) -> list[str]:
        """Returns the next message as a line for each view, or none while the flight waits."""
        airborne = now - self._takeoff
        if self._stage == "flightplan":
            self._stage = "departure"
            return self._event("flightplan", now)
        if airborne < 0:
            return []
        if self._stage == "departure":
            self._stage = "position"
            return self._event("departure", now)
        if airborne >= self._flight.seconds:
            self._stage = "arrival"
            return self._event("arrival", now)
        return self._position(self._flight.fix(airborne), now)

    def _event(self, kind: str, now: int) -> list[str]:
        return [
            f"_c\t{now}\ttype\t{kind}\t{self._plan}\tpedigree\t{pedigree}\n"
            for pedigree, _, _ in self._views
        ]

    def _position(self, fix: Fix, now: int) -> list[str]:
        wind_from, wind_aloft = self._wind
        state = (
            f"alt\t{fix.feet}\talt_gnss\t{fix.feet + fix.feet // 80}\tgs\t{fix.knots}"
            f"\theading\t{int(fix.course)}\tvertRate\t{fix.feet_per_minute}\tair_ground\tA"
            f"\tmach\t{fix.knots / (661 - fix.feet / 420):.3f}"
            f"\ttemperature\t{max(15 - fix.feet // 500, -57)}"
            f"\twind_dir\t{wind_from}\twind_speed\t{5 + wind_aloft * fix.feet // 40_000}"
            f"\tdistance_to_go\t{fix.miles_to_go:.1f}\tnav_qnh\t1013.2\tclock\t{now - 1}"
        )
        return [
            f"_c\t{now}\ttype\tposition\t{self._plan}\tpedigree\t{pedigree}"
            f"\tlat\t{round(fix.lat, decimals)}\tlon\t{round(fix.lon, decimals)}"
            f"\t{state}\t{receiver}\n"
            for pedigree, receiver, decimals in self._views
        ]


def feed_seconds(start: int, lines_per_second: int, seed: int = 0) -> Iterator[list[str]]:
    """Yields, without end, the lines of each second from the epoch time `start`.

    Flights report in turn, about every REPORT_SECONDS, and a new one follows each arrival.
    """
    random = Random(seed)
    serials = count()
    fleet_size = round(lines_per_second * REPORT_SECONDS / _MEAN_VIEWS)
    fleet = deque(
        _Reporter(random, next(serials), start, under_way=True) for _ in range(fleet_size)
    )
    owed = 0
    for now in count(start):
        lines: list[str] = []
        # A message's views stay in one second, and the next second makes up for the excess.
        owed = min(owed, 0) + lines_per_second
        for _ in range(fleet_size):
            if len(lines) >= owed:
                break
            reporter = fleet.popleft()
            lines += reporter.report(now)
            if reporter.landed:
                reporter = _Reporter(random, next(serials), now, under_way=False)
            fleet.append(reporter)
        owed -= len(lines)
        yield lines
