"""A reader for each kind of corpus. Each also has `background`, to lend its speakers."""
