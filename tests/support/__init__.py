"""Servers, proxies and helpers for the tests, the chaos driver and the benchmarks."""
