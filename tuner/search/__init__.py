"""Search algorithms. Each proposes parameters and is told their scores, and never sees an image.

`base.Search` is the interface that they share.
"""
