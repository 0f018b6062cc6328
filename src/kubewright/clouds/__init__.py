"""One package for each cloud. `cloud` and `fleet` define what they implement."""
