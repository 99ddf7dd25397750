"""Reads SGLang's flags out of its packages, for scripts/sglang_settings.py."""
