"""The batch runtime behind `ops.tail`.

A tail is a run of steps on a uint8 image, each of which either changes every value by itself or
only rearranges them. Such a run is a table of 256 results for each channel, and a layout. Both are
found by running the user's own steps on a tiny image that holds every level.
"""
