"""Checks any candidate against any reference: `assert_correct`, and what `clvet check` runs."""
