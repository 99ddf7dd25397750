"""The parts of scripts/score.py."""
