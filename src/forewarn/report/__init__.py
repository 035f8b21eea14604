"""Results, drawn as self-contained HTML pages."""
