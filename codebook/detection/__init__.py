"""Patches to codes, codes to votes and hypotheses, and those to boxes."""
