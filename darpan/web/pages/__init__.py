"""The review pages. Each route parses, calls a service and renders; the services do the checking."""
