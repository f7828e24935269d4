"""The parts of Quantscope that run in the user's own Python."""
