"""The REST API at /api/v1/. `gateway` does what all calls share; `routes` only parse, call and render."""
