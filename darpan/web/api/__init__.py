"""The JSON-RPC API and its file routes. Methods parse, call a service and shape its answer."""
