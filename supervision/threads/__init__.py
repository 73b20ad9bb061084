"""Carrying on from finished work: each follow-up is a request that is given the turns before it."""
