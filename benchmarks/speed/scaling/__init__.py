"""The parts of the benchmark `scale`."""
