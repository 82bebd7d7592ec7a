"""Real daemons, servers and videos, for the tests and the benchmarks. Everything listens on loopback."""
