"""Work that starts when something happens."""
