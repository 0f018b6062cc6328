"""Apply and prune Kubernetes objects with server-side apply.

Services and add-ons both go through this package. The node agent runs it too, so it imports none
of the spec's models.
"""
