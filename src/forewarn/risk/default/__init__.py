"""The default model: a page of patterns that imitates boosted trees. See docs/method.md."""
