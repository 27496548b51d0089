"""The flights are invented, and each knows where its aircraft is at any moment."""

from dataclasses import dataclass
from random import Random
from string import ascii_uppercase
from typing import NamedTuple

from streamapi.demo.airports import AIRPORTS, Airport, GreatCircle

AIRLINES = {
    "AAL": "American",
    "ACA": "Air Canada",
    "AFR": "Air France",
    "AMX": "Aeroméxico",
    "ANA": "All Nippon",
    "BAW": "British Airways",
    "DAL": "Delta",
    "DLH": "Lufthansa",
    "IBE": "Iberia",
    "ICE": "Icelandair",
    "JBU": "JetBlue",
    "KLM": "KLM",
    "QFA": "Qantas",
    "SWR": "Swiss",
    "UAE": "Emirates",
    "UAL": "United",
}
NARROW_BODIES = ("A320", "A321", "B738", "B38M", "BCS3")
WIDE_BODIES = ("A333", "A359", "B77W", "B789")

RUNWAY_KNOTS = 150
CLIMB_FEET_PER_SECOND = 30
DESCENT_FEET_PER_SECOND = 25

_PAIRS = [(a, b, GreatCircle(a, b)) for a in AIRPORTS for b in AIRPORTS if a != b]
_ROUTES = [route for route in _PAIRS if 150 < route[2].miles < 7000]
# Short routes are flown most.
_ROUTE_WEIGHTS = [route[2].miles ** -1.5 for route in _ROUTES]


class Fix(NamedTuple):
    lat: float
    lon: float
    course: float
    feet: int
    knots: int
    feet_per_minute: int
    miles_to_go: float


@dataclass
class Flight:
    """A flight is a steady climb, a cruise and a steady descent along a great circle."""

    ident: str
    aircraft: str
    registration: str
    origin: Airport
    destination: Airport
    path: GreatCircle
    cruise_feet: int
    cruise_knots: int

    def __post_init__(self) -> None:
        self._climb = (self.cruise_feet - self.origin.elevation) / CLIMB_FEET_PER_SECOND
        self._descent = (self.cruise_feet - self.destination.elevation) / DESCENT_FEET_PER_SECOND
        ramps = self._climb + self._descent
        self._miles_in_climb = self._ramp(self._climb, self._climb)[0]
        level_miles = self.path.miles - self._ramp(ramps, ramps)[0]
        self.seconds = round(ramps + level_miles / self.cruise_knots * 3600)

    def _ramp(self, seconds: float, whole: float) -> tuple[float, float]:
        """Returns miles and knots at `seconds` from the runway, if cruise speed takes `whole`."""
        knots = RUNWAY_KNOTS + (self.cruise_knots - RUNWAY_KNOTS) * seconds / whole
        return (RUNWAY_KNOTS + knots) / 2 * seconds / 3600, knots

    def fix(self, airborne: int) -> Fix:
        """Returns where the aircraft is, so many seconds after take-off."""
        left = self.seconds - airborne
        if airborne < self._climb:
            miles, knots = self._ramp(airborne, self._climb)
            rate = CLIMB_FEET_PER_SECOND
            feet = self.origin.elevation + rate * airborne
        elif left < self._descent:
            to_go, knots = self._ramp(left, self._descent)
            miles = self.path.miles - to_go
            rate = -DESCENT_FEET_PER_SECOND
            feet = self.destination.elevation - rate * left
        else:
            knots, rate, feet = self.cruise_knots, 0, self.cruise_feet
            miles = self._miles_in_climb + (airborne - self._climb) * knots / 3600
        return Fix(*self.path.at(miles), feet, round(knots), rate * 60, self.path.miles - miles)


def random_flight(random: Random) -> Flight:
    [(origin, destination, path)] = random.choices(_ROUTES, _ROUTE_WEIGHTS)
    # A short hop stays low enough to finish its climb before it must descend.
    ceiling = int(path.miles / 8) * 1000
    return Flight(
        ident=f"{random.choice(list(AIRLINES))}{random.randint(1, 2999)}",
        aircraft=random.choice(WIDE_BODIES if path.miles > 2500 else NARROW_BODIES),
        registration=f"N{random.randint(100, 999)}{''.join(random.sample(ascii_uppercase, 2))}",
        origin=origin,
        destination=destination,
        path=path,
        cruise_feet=min(random.randrange(31_000, 42_000, 1000), ceiling),
        cruise_knots=random.randint(430, 510),
    )
