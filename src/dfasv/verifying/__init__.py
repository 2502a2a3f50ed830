"""What `dfasv.api` stands on: how it hears recordings, and where it keeps speakers."""
