"""Named studies: a protocol, the tables that it fills, and the claims that it tests."""
