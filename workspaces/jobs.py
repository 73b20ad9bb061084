from foundation.jobs import job
from workspaces.memory.index import embed_next_examples

# No sweep looks for this work: a recall that meets a backlog wakes it, and manages without it.
embed_examples = job("embed_examples", embed_next_examples)
