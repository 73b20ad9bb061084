"""What the product adds to Django's ORM: leases, prepared queries, search and outages."""
