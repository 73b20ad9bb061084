"""The REST API at /api/v1/. `gateway` has the NinjaAPI; `routes` only parse, call and render."""
