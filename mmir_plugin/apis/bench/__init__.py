"""`mmir bench`: each tuned path beside its plain one, timed in turns, with their agreement."""
