"""The tools with which the supervisor looks facts up. Like pages, they only parse, call and word."""
