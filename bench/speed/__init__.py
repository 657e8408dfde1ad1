"""Measures gipsy beside C, bare broker clients and other task queues. See docs/speed.md."""
