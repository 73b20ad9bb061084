# What stands where an erasure has removed text.
ERASED = "[erased]"
