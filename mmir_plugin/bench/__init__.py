"""`mmir bench`: each fast path beside its plain one, timed in turns, with their agreement."""
