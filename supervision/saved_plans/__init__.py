"""Plans under a name, which run again without a planning call."""
