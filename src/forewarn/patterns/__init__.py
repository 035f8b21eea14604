"""Recent temporal patterns: what they are, and how they are mined, matched and scored."""
