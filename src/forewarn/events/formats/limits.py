"""The limits past which a file is refused at once. docs/reading.md states them."""

LONGEST_LINE = 8 * 2**20  # bytes
MOST_COLUMNS = 20_000
DEEPEST_JSON = 64
MOST_EXPANSION = 250  # times the packed size, once past FREE_EXPANSION
FREE_EXPANSION = 32 * 2**20  # bytes
LARGEST_WORKBOOK = 2**30  # bytes, unpacked
MOST_CELLS = 50_000_000  # in the rectangle that a sheet spans
HEADER_WITHIN = 100  # rows
