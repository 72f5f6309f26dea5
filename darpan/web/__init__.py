"""The API and the review pages, on one server."""
