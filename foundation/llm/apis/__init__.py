"""The APIs that model servers speak.

A request is built, recorded and budgeted in the form of Chat Completions, and an answer is put together from
that API's chunks. Each of the others translates to and from that form.
"""
