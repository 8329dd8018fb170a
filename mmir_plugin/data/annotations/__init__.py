"""Box annotations in the formats that data sets are published in, read as one record type."""
