"""Tell people how a run ended: chat spaces, subscriptions, and the outbox."""
